/* Plans against a running core, whose records are applied without a store. */
#include "core/plan.h"
#include "base/digest.h"
#include "checks/kinds.h"
#include "core/apply/apply.h"
#include "core/core.h"
#include "core/link.h"
#include "core/model/state.h"
#include "core/plan.h"
#include "json_literal.h"

#define NOW ((struct instant){.mono_ms = MINUTE_MS, .wall_ms = 20000 * DAY_MS})
#define GREETING(expect) "{'checks': {'hi': {'kind': 'command', 'run': ['hi'], " expect "}}}"

/* In place of checks/kinds.c, so that there are no built-in checks. */
const struct check_kind *const check_kinds[] = {&command_kind, NULL};

struct bench {
    struct core *core;
    struct change change;
    struct error err;
};

/* Run until the core rests. Commits succeed, and every probe finds "hello". */
static void settle(struct core *core)
{
    json_t *facts = json_literal("{'exit': 0, 'output': 'hello'}");
    for (bool busy = true; busy;) {
        busy = core_run(core, NOW) <= NOW.mono_ms;
        for (struct action action; core_next_action(core, &action); action_fini(&action)) {
            busy = true;
            if (action.type == ACTION_COMMIT)
                writer_committed(core, COMMIT_DONE, NULL, NOW);
            if (action.type == ACTION_PROBE)
                link_probe_result(core, action.link,
                                  &(struct probe_result){.check = action.probe.check,
                                                         .request = action.probe.request,
                                                         .facts = facts},
                                  NOW);
        }
    }
    json_decref(facts);
}

static struct bench bench_new(void)
{
    struct bench bench = {.core = core_new(1, NOW), .change.now = NOW};
    core_start(bench.core, NOW);
    settle(bench.core);
    return bench;
}

/* Apply what was planned, if `rc` says that it was. Returns "", or else the error. */
static const char *outcome(struct bench *bench, int rc)
{
    for (size_t i = 0; rc == 0 && i < bench->change.batch.count; i++) {
        const struct record *record = &bench->change.batch.records[i];
        assert_int_equal(core_load(bench->core, record->key, record->body, &bench->err), 0);
    }
    assert_true(apply_sweep(bench->core));
    settle(bench->core);
    change_fini(&bench->change);
    bench->change.now = NOW;
    return rc == 0 ? "" : bench->err.text;
}

static struct fleet_file *file_of(const char *text)
{
    struct error err;
    json_t *document = json_literal(text);
    struct fleet_file *file = fleet_file_read(document, &err);
    assert_non_null(file);
    json_decref(document);
    return file;
}

static const char *apply(struct bench *bench, const char *text, bool prune)
{
    json_t *report = NULL;
    struct fleet_file *file = file_of(text);
    int rc = plan_fleet_file(bench->core, file, prune, &bench->change, &report, &bench->err);
    json_decref(report);
    fleet_file_free(file);
    return outcome(bench, rc);
}

static void assert_preview(struct bench *bench, const char *text, const char *key,
                           const char *expected)
{
    struct fleet_file *file = file_of(text);
    struct change change = {.now = NOW};
    json_t *report = NULL;
    assert_int_equal(plan_fleet_file(bench->core, file, true, &change, &report, &bench->err), 0);
    struct review *review = review_new(&bench->core->fleet, &change.batch, true);
    assert_int_equal(review_advance(review, NOW, report, &bench->err), 0);
    review_free(review);
    change_fini(&change);
    assert_json(json_incref(json_object_get(report, key)), expected);
    json_decref(report);
    fleet_file_free(file);
}

/* A token's settings also serve as its secret. */
static void create_token(struct bench *bench, const char *token)
{
    json_t *written = json_literal(token);
    int rc = plan_join_token_create(bench->core, digest_of(token, strlen(token)).hex, written,
                                    &bench->change, &bench->err);
    assert_string_equal(outcome(bench, rc), "");
    json_decref(written);
}

static const char *join(struct bench *bench, const char *token, const char *subcloud,
                        const char *host, const char *key)
{
    char *joined = NULL;
    struct digest secret = digest_of(token, strlen(token));
    struct join request = {
        .secret_sha256 = secret.hex, .subcloud = subcloud, .host = host, .key = key};
    int rc = plan_join(bench->core, &request, &bench->change, &joined, &bench->err);
    free(joined);
    return outcome(bench, rc);
}

static struct bench bench_with_host(void)
{
    struct bench bench = bench_new();
    create_token(&bench, "{'subcloud': 'oslo'}");
    assert_string_equal(join(&bench, "{'subcloud': 'oslo'}", NULL, "one", "key-1"), "");
    return bench;
}

static void a_token_is_good_for_its_subcloud_uses_and_time(NO_STATE)
{
    struct bench bench = bench_with_host();
    const char *spent = "{'subcloud': 'oslo'}", *fresh = "{'subcloud': 'oslo', 'ttl': '1h'}";
    assert_contains(join(&bench, fresh, NULL, "two", "key-2"), "unknown");
    assert_contains(join(&bench, spent, NULL, "two", "key-2"), "spent");
    assert_string_equal(join(&bench, spent, NULL, "one", "key-1"), ""); /* A repeat. */

    create_token(&bench, fresh);
    assert_contains(join(&bench, fresh, "rome", "two", "key-2"), "is for the subcloud oslo");
    assert_contains(join(&bench, fresh, NULL, "one", "key-2"), "already joined");
    bench.change.now.wall_ms += HOUR_MS;
    assert_contains(join(&bench, fresh, NULL, "two", "key-2"), "expired");
    assert_string_equal(join(&bench, fresh, NULL, "two", "key-2"), "");
    core_free(bench.core);
}

static void each_new_token_sweeps_only_some_of_the_old_ones(NO_STATE)
{
    struct bench bench = bench_new();
    const struct index *tokens = &bench.core->fleet.join_tokens;
    size_t old = 300, fresh = 0;
    json_t *expired = json_literal("{'group': 'default', 'expires_at': '2001-01-01T00:00:00Z'}");
    for (size_t i = 0; i < old; i++)
        batch_put(&bench.change.batch, json_incref(expired), "join-token/%.*s",
                  JOIN_TOKEN_ID_LENGTH, digest_of(&i, sizeof(i)).hex);
    assert_string_equal(outcome(&bench, 0), "");

    do {
        char token[64];
        snprintf(token, sizeof(token), "{'group': 'default', 'uses': %zu}", ++fresh);
        create_token(&bench, token);
        assert_true(fresh < 30);
    } while (tokens->count > fresh);
    assert_int_equal(tokens->count, fresh);
    assert_true(fresh > 2);
    json_decref(expired);
    core_free(bench.core);
}

static void a_group_token_enters_only_what_it_created(NO_STATE)
{
    struct bench bench = bench_with_host();
    const char *token = "{'group': 'stores', 'uses': 9}";
    assert_string_equal(apply(&bench, "{'groups': {'stores': {}}}", false), "");
    create_token(&bench, token);
    assert_contains(join(&bench, token, NULL, "one", "key-2"), "--subcloud");
    assert_contains(join(&bench, token, "oslo", "two", "key-2"), "already exists");
    assert_string_equal(join(&bench, token, "rome", "one", "key-2"), "");
    assert_string_equal(join(&bench, token, "rome", "two", "key-3"), "");
    assert_int_equal(fleet_group(&bench.core->fleet, "stores", &bench.err)->subcloud_count, 1);
    core_free(bench.core);
}

static void pruning_spares_other_sections_and_joined_hosts(NO_STATE)
{
    struct bench bench = bench_with_host();
    const struct fleet *fleet = &bench.core->fleet;
    assert_string_equal(apply(&bench, GREETING("'expect': 'hello'"), false), "");
    assert_string_equal(
        apply(&bench, "{'groups': {'stores': {}}, 'subclouds': {'rome': {'group': 'stores'}}}",
              false),
        "");
    assert_contains(apply(&bench, "{'groups': {}}", true), "rome is still in");

    assert_preview(&bench, "{'subclouds': null}", "kept", "['oslo']");
    assert_int_equal(fleet->subclouds.count, 2);
    assert_string_equal(apply(&bench, "{'groups': {}, 'subclouds': null}", true), "");
    assert_true(fleet->subclouds.count == 1 && index_find(&fleet->subclouds, "oslo"));
    assert_true(fleet->checks.count == 1 && !index_find(&fleet->groups, "stores"));
    core_free(bench.core);
}

static void an_omitted_management_is_kept(NO_STATE)
{
    struct bench bench = bench_new();
    assert_string_equal(apply(&bench, "{'subclouds': {'a': {'management': 'observed'}}}", false),
                        "");
    assert_preview(&bench, "{'subclouds': {'a': {}}}", "unchanged", "1");
    core_free(bench.core);
}

static void reach_is_told_from_stored_facts(NO_STATE)
{
    struct bench bench = bench_with_host();
    struct hello hello = {.subcloud = "oslo", .host = "one", .key = "key-1"};
    assert_int_equal(link_open(bench.core, 1, &hello, NOW, &bench.err), 0);
    assert_string_equal(apply(&bench, GREETING("'expect': 'hello'"), false), "");

    assert_preview(&bench, GREETING("'expect': 'bye'"), "reach",
                   "[{'check': 'hi', 'subclouds': 1, 'out_of_sync': 1, 'in_sync': 0, 'unknown': 0,"
                   " 'dropped': 0, 'cannot_apply': 0}]");
    assert_preview(&bench, GREETING("'select': 'gpu'"), "reach",
                   "[{'check': 'hi', 'subclouds': 0, 'out_of_sync': 0, 'in_sync': 0, 'unknown': 0,"
                   " 'dropped': 1, 'cannot_apply': 0}]");
    assert_int_equal(bench.core->fleet.totals.sync[STATUS_IN_SYNC], 1);
    core_free(bench.core);
}

struct scripted {
    struct write write;
    const char *records; /* [[key, body or null], ...] */
    struct error outcome;
};

static int plan_scripted(struct write *write, const struct core *core, struct change *change,
                         struct error *err)
{
    (void)core, (void)err;
    json_t *records = json_literal(CONTAINER_OF(write, struct scripted, write)->records);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i), *body = json_array_get(record, 1);
        batch_put(&change->batch, json_is_null(body) ? NULL : json_incref(body), "%s",
                  json_string_value(json_array_get(record, 0)));
    }
    json_decref(records);
    return 0;
}

static void note_outcome(struct write *write, const struct error *err)
{
    if (err)
        CONTAINER_OF(write, struct scripted, write)->outcome = *err;
}

/* `refusal` is part of the error, or NULL if the records must be committed. */
static void assert_written(struct bench *bench, const char *records, const char *refusal)
{
    struct scripted scripted = {.write = {.plan = plan_scripted, .done = note_outcome},
                                .records = records};
    uint64_t revision = bench->core->fleet.revision;
    assert_int_equal(writer_submit(bench->core, &scripted.write, &bench->err), 0);
    settle(bench->core);
    assert_non_null(strstr(scripted.outcome.text, refusal ? refusal : ""));
    assert_int_equal(bench->core->fleet.revision, revision + !refusal);
}

static void a_plan_that_no_start_could_load_is_not_committed(void **state)
{
    (void)state;
    struct bench bench = bench_new();
    assert_written(&bench,
                   "[['group/g', {}], ['subcloud/a', {'group': 'g'}], ['subcloud/a/host/h', {}]]",
                   NULL);

    assert_written(&bench, "[['user/ok', {}], ['nonsense/a', {}]]", "no such record");
    assert_written(&bench, "[['meta/nonsense', {}]]", "no such record");
    assert_written(&bench, "[['user/a', 7]]", "not an object");
    assert_written(&bench, "[['check/c', {'kind': 'nonsense'}]]", "check/c");
    assert_written(&bench, "[['subcloud/b', {'group': 'none'}]]", "no group");
    assert_written(&bench, "[['subcloud/b/host/h', {}]]", "no subcloud");
    assert_written(&bench, "[['subcloud/a', null], ['subcloud/a/host/h', {}]]", "no subcloud");
    assert_written(&bench,
                   "[['subcloud/a', null], ['subcloud/a', {}], ['subcloud/a/host/h', null]]",
                   "host is missing");
    assert_written(&bench,
                   "[['subcloud/a/host/h', {}], ['subcloud/a', null], ['subcloud/a', {}],"
                   " ['subcloud/a/host/h', null]]",
                   "host is missing");
    assert_written(&bench, "[['subcloud/b', {'group': 'g'}], ['group/g', null]]",
                   "the subcloud b would lose its group");
    assert_written(&bench, "[['rollout/1/a/h', {}]]", "no rollout");
    assert_written(&bench, "[['group/g', null]]", "would lose its group");
    assert_int_equal(bench.core->fleet.users.count, 0);

    assert_written(&bench, "[['group/g', null], ['subcloud/a', {}]]", NULL);
    core_free(bench.core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_good_for_its_subcloud_uses_and_time),
        cmocka_unit_test(each_new_token_sweeps_only_some_of_the_old_ones),
        cmocka_unit_test(a_group_token_enters_only_what_it_created),
        cmocka_unit_test(pruning_spares_other_sections_and_joined_hosts),
        cmocka_unit_test(an_omitted_management_is_kept),
        cmocka_unit_test(reach_is_told_from_stored_facts),
        cmocka_unit_test(a_plan_that_no_start_could_load_is_not_committed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
