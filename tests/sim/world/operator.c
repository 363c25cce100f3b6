#include "world/operator.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "core/draft/draft.h"
#include "core/model/state.h"
#include "core/plan.h"
#include "core/record/history.h"
#include "world/world.h"

struct request;
typedef int planner(const struct request *request, const struct core *core, struct change *change,
                    struct error *err);

struct request {
    planner *plan;
    const char *what;
    struct site *site;
    struct machine *host;
    json_t *body;

    struct world *world;
    struct write write;
    struct batch planned;
    uint64_t revision; /* That its commit makes; 0 if it needs none. */
};

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct request *request = CONTAINER_OF(write, struct request, write);
    if (request->plan(request, core, change, err) < 0)
        return -1;
    request->world->operator_state.committing = request->what;
    for (size_t i = 0; i < change->batch.count; i++) {
        const struct record *record = &change->batch.records[i];
        batch_put(&request->planned, json_incref(record->body), "%s", record->key);
        request->revision = store_revision(&request->world->store) + 1;
        request->world->tally.regrouped |=
            core->rollouts.live.count > 0 &&
            (text_starts_with(record->key, "group/") ||
             (text_starts_with(record->key, "subcloud/") && !request->host));
    }
    return 0;
}

static void check_answer(struct world *world, const struct request *request, bool accepted)
{
    if (!accepted) {
        REQUIRE(world, !request->revision || store_revision(&world->store) < request->revision,
                "a change was stored and yet refused");
        return;
    }
    for (size_t i = 0; i < request->planned.count; i++) {
        const struct record *record = &request->planned.records[i];
        bool is_token = text_starts_with(record->key, "join-token/");
        if (is_token && !record->body)
            continue; /* A machine's token always has the same id, so a new one may replace it. */
        REQUIRE(world, store_get(&world->store, "%s", record->key) == record->body,
                "a change of %s was acknowledged but not stored", record->key);
    }
    REQUIRE(world,
            !request->revision || world->unchecked ||
                store_get(&world->store, HISTORY_ENTRY_KEY, request->revision),
            "a change was acknowledged but is not in history");
    if (request->revision)
        world->operator_state.acknowledged_revision = request->revision;
}

static void done(struct write *write, const struct error *err)
{
    struct request *request = CONTAINER_OF(write, struct request, write);
    struct world *world = request->world;
    world_trace(world, "operator: %s: %s", request->what, err ? err->text : "done");
    if (world->controller.core) /* Else it died first, and the answer promises nothing. */
        check_answer(world, request, !err);
    if (request->revision || !err)
        world->operator_state.committing = NULL;
    world->operator_state.waiting--;
    world->operator_state.refused += err != NULL;
    world->operator_state.answered = !err;
    batch_fini(&request->planned);
    json_decref(request->body);
    free(request);
}

static void submit(struct world *world, struct request model)
{
    struct request *request = NEW(struct request);
    *request = model;
    request->world = world;
    request->write = (struct write){.user = "operator", .plan = plan, .done = done};
    world->operator_state.waiting++;

    struct buf body = {0};
    if (model.body)
        json_write(&body, model.body);
    world_trace(world, "operator: %s %s %s", model.what,
                model.host   ? model.host->title
                : model.site ? model.site->name
                             : "-",
                buf_text(&body));
    buf_fini(&body);

    struct error err = {.text = "the controller does not answer"};
    if (controller_is_serving(world) &&
        writer_submit(world->controller.core, &request->write, &err) == 0)
        controller_wake(world);
    else
        done(&request->write, &err);
}

/* Takes over `file`. */
static int plan_file(struct fleet_file *file, unsigned options, const struct core *core,
                     struct change *change, struct error *err)
{
    json_t *report = NULL;
    int rc = plan_fleet_file(core, file, options, change, &report, err);
    json_decref(report);
    fleet_file_free(file);
    return rc;
}

static int apply_file(const struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    struct fleet_file *file = fleet_file_read(request->body, err);
    REQUIRE(request->world, file, "%s", err->text);
    return plan_file(file, json_object_get(request->body, "checks") ? APPLY_PRUNES : 0, core,
                     change, err);
}

static int revert(const struct request *request, const struct core *core, struct change *change,
                  struct error *err)
{
    uint64_t revision = (uint64_t)json_get_int(request->body, "revision", 0);
    char *first = xasprintf(HISTORY_VALUES_KEY, revision + 1);
    json_t *earlier = json_object();
    INDEX_FOREACH(const struct entry, record, &request->world->store.records) {
        if (text_starts_with(record->name, HISTORY_PREFIX) && strcmp(record->name, first) > 0)
            revert_gather(earlier, record->body);
    }
    int rc = plan_file(fleet_file_for_revert(earlier, revision), 0, core, change, err);
    json_decref(earlier);
    free(first);
    return rc;
}

void operator_revert(struct world *world, uint64_t revision)
{
    submit(world, (struct request){revert, "revert",
                                   .body = json_pack("{sI}", "revision", (json_int_t)revision)});
}

static int set_secret(const struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    return plan_secret_set(core, json_get_text(request->body, "name"),
                           json_get_text(request->body, "value"), change, err);
}

void operator_set_secret(struct world *world, const char *name, const char *value)
{
    submit(world, (struct request){set_secret, "set a secret",
                                   .body = json_pack("{ss ss}", "name", name, "value", value)});
}

void operator_set_template(struct world *world, const char *template, json_t *vars)
{
    json_decref(world->operator_state.vars);
    world->operator_state.vars = vars;
    world->operator_state.template = template;
}

const char *operator_version_key(const struct world *world)
{
    return world->run.seed % 2 ? "labels" : "vars";
}

/* A file that names a gate which it lacks would be refused. */
static json_t *write_policies(const struct operator_state *state)
{
    json_t *policies = json_deep_copy(state->policies), *policy;
    const char *name;
    json_object_foreach(policies, name, policy) {
        if (!state->wishes[GATE].version)
            json_object_del(policy, "gates");
    }
    return policies;
}

/* The wish, without what would have the whole file refused. */
static struct wish admissible_wish(const struct operator_state *state, enum subject subject)
{
    struct wish wish = state->wishes[subject];
    const json_t *policy = json_object_get(state->policies, POLICY);
    bool drains_all = wish.phased && json_object_get(policy, "before") &&
                      json_get_int(policy, "min_available", 0) > 0;
    wish.needs_motd &= subject != MOTD && state->wishes[MOTD].version;
    wish.enforced &= policy && !drains_all && (wish.undoable || !json_get_flag(policy, "undo"));
    return wish;
}

static void apply_checks(struct world *world)
{
    const struct operator_state *state = &world->operator_state;
    json_t *checks = json_object();
    for (enum subject each = 0; each < SUBJECT_COUNT; each++) {
        struct wish wish = admissible_wish(state, each);
        wish.by_var = text_equal(operator_version_key(world), "vars");
        wish.template = each == MOTD ? state->template : NULL;
        if (wish.version)
            json_put(checks, subject_names[each], wish_write(each, wish));
    }
    if (state->certificates)
        json_put(checks, subject_names[CERTIFICATE], certificate_check());
    if (state->intermediates)
        json_put(checks, subject_names[INTERMEDIATE],
                 json_pack("{ss ss ss}", "kind", "dc-cert", "retry_max",
                           duration_text(POLLED_RETRY_MAX_MS).text, "fix_timeout",
                           duration_text(FIX_TIMEOUT_MS).text));
    if (state->release)
        json_put(checks, subject_names[RELEASE],
                 json_pack("{ss so ss}", "kind", "release", "version",
                           json_sprintf("%d", state->release), "fix_timeout",
                           duration_text(FIX_TIMEOUT_MS).text));
    submit(world, (struct request){apply_file, "apply",
                                   .body = json_pack("{so so* sO*}", "checks", checks, "policies",
                                                     write_policies(state), "vars", state->vars)});
}

void operator_set_policy(struct world *world, const char *name, json_t *policy)
{
    struct operator_state *state = &world->operator_state;
    if (!state->policies)
        state->policies = json_object();
    json_put(state->policies, name, policy);
    apply_checks(world);
}

void operator_set_check(struct world *world, enum subject subject, struct wish wish)
{
    world->operator_state.wishes[subject] = wish;
    apply_checks(world);
}

void operator_issue_certificates(struct world *world)
{
    world->operator_state.certificates = true;
    apply_checks(world);
}

void operator_issue_intermediates(struct world *world)
{
    world->operator_state.intermediates = true;
    apply_checks(world);
}

void operator_set_release(struct world *world, int version)
{
    world->operator_state.release = version;
    apply_checks(world);
}

void operator_set_group(struct world *world, const char *name, struct rhythm rhythm)
{
    json_t *heartbeat = json_object(), *networks = json_object();
    if (rhythm.period_ms)
        json_put_text(heartbeat, "period", duration_text(rhythm.period_ms).text);
    if (rhythm.mnfa_timeout_ms)
        json_put_text(heartbeat, "mnfa_timeout", duration_text(rhythm.mnfa_timeout_ms).text);
    for (size_t i = 0; i < rhythm.networks; i++)
        json_put(networks, path_names[MGMT + i], json_sprintf("192.0.2.%zu:7441", 10 + i));
    json_put(heartbeat, "networks", networks);
    json_t *on_failure = rhythm.on_failure ? json_pack("[ss]", "bmc-reset", "${host}") : NULL;
    submit(world,
           (struct request){
               apply_file, "apply",
               .body = json_pack("{s{s{so so* so*}}}", "groups", name, "heartbeat", heartbeat,
                                 "on_failure", on_failure, "max_parallel",
                                 rhythm.max_parallel ? json_integer(rhythm.max_parallel) : NULL)});
}

/* Both of these go by whether the request names a host. */
static int update(const struct request *request, const struct core *core, struct change *change,
                  struct error *err)
{
    const struct machine *host = request->host;
    return host ? plan_host_update(core, host->site->name, host->name, request->body, change, err)
                : plan_subcloud_update(core, request->site->name, request->body, change, err);
}

static int erase(const struct request *request, const struct core *core, struct change *change,
                 struct error *err)
{
    const struct machine *host = request->host;
    return host ? plan_host_delete(core, host->site->name, host->name, change, err)
                : plan_subcloud_delete(core, request->site->name, change, err);
}

void operator_set_site(struct world *world, struct site *site, const char *key, const char *value)
{
    submit(world, (struct request){update, "update", site, .body = json_pack("{ss?}", key, value)});
}

void operator_label(struct world *world, struct machine *host, const char *key, const char *value)
{
    const char *holder = text_equal(key, VERSION_LABEL) ? operator_version_key(world) : "labels";
    submit(world, (struct request){update, "label", .host = host,
                                   .body = json_pack("{s{ss?}}", holder, key, value)});
}

void operator_lock(struct world *world, struct machine *host, bool locked)
{
    json_t *patch = json_pack("{ss}", "admin", locked ? "locked" : "unlocked");
    submit(world, (struct request){update, "update", .host = host, .body = patch});
}

void operator_delete_site(struct world *world, struct site *site)
{
    submit(world, (struct request){erase, "delete", .site = site});
}

void operator_delete_host(struct world *world, struct machine *host)
{
    submit(world, (struct request){erase, "delete", .host = host});
}

static struct digest secret_of(const struct machine *machine)
{
    return digest_of(&machine->number, sizeof(machine->number));
}

static int create_token(const struct request *request, const struct core *core,
                        struct change *change, struct error *err)
{
    return plan_join_token_create(core, secret_of(request->host).hex, request->body, change, err);
}

static int join(const struct request *request, const struct core *core, struct change *change,
                struct error *err)
{
    struct digest secret = secret_of(request->host);
    struct join joining = {
        .secret_sha256 = secret.hex, .host = request->host->name, .key = request->host->title};
    char *subcloud = NULL;
    int rc = plan_join(core, &joining, change, &subcloud, err);
    free(subcloud);
    return rc;
}

void operator_join(struct world *world, struct machine *machine)
{
    submit(world, (struct request){create_token, "create a token for", .host = machine,
                                   .body = json_pack("{ss}", "subcloud", machine->site->name)});
    submit(world, (struct request){join, "join", .host = machine});
    machine_restart_agent(world, machine);
}

static int set_suppression(const struct request *request, const struct core *core,
                           struct change *change, struct error *err)
{
    return plan_alarm_suppress(core, json_get_text(request->body, "alarm"), NULL,
                               json_get_flag(request->body, "suppress"), change, err);
}

void operator_suppress(struct world *world, const char *alarm, bool suppress)
{
    json_t *body = json_pack("{ss sb}", "alarm", alarm, "suppress", suppress);
    submit(world, (struct request){set_suppression, "suppression", .body = body});
}

void operator_audit(struct world *world, struct machine *host, enum subject subject)
{
    if (!controller_is_serving(world) || !host->witness.pairs[subject].audit)
        return;
    world_trace(world, "operator: audit %s on %s", subject_names[subject], host->title);
    audit_request(world->controller.core, host->witness.pairs[subject].audit, world_now(world));
    witness_request(host, subject);
    controller_wake(world);
}

/* Takes over `draft`, which may be NULL. */
static int start_draft(const struct core *core, struct rollout_draft *draft, struct change *change,
                       struct error *err)
{
    int rc = draft ? PLAN_UNFINISHED : -1;
    while (rc == PLAN_UNFINISHED)
        rc = rollout_draft_advance(core, draft, err);
    if (rc == 0 && !draft->nothing_to_do)
        rc = plan_rollout_from_draft(core, draft->rollout, "operator", change, err);
    rollout_draft_free(draft);
    return rc;
}

static int start_rollout(const struct request *request, const struct core *core,
                         struct change *change, struct error *err)
{
    return start_draft(core, rollout_draft_for_operator(core, request->body, err), change, err);
}

void operator_start_rollout(struct world *world, json_t *options)
{
    submit(world, (struct request){start_rollout, "start a rollout", .body = options});
}

static int steer_rollout(const struct request *request, const struct core *core,
                         struct change *change, struct error *err)
{
    return plan_rollout_steer(core, json_get_text(request->body, "id"), request->what, "operator",
                              change, err);
}

void operator_steer_rollout(struct world *world, const struct rollout *rollout, const char *verb)
{
    json_t *body = json_pack("{ss}", "id", rollout_id(rollout));
    world->tally.retried |= text_equal(verb, "retry");
    world->tally.resumed |= text_equal(verb, "resume");
    submit(world, (struct request){steer_rollout, verb, .body = body});
}

bool operator_is_reviving(const struct world *world)
{
    const char *what = world->operator_state.committing;
    return text_equal(what, "resume") || text_equal(what, "retry");
}

static int abort_all(const struct request *request, const struct core *core, struct change *change,
                     struct error *err)
{
    (void)request, (void)err;
    json_t *ids;
    plan_rollouts_abort_all(core, change, &ids);
    json_decref(ids);
    return 0;
}

void operator_abort_all(struct world *world)
{
    submit(world, (struct request){abort_all, .what = "abort all"});
}

static int undo_rollout(const struct request *request, const struct core *core,
                        struct change *change, struct error *err)
{
    struct rollout_draft *draft = rollout_draft_undo(core, json_get_text(request->body, "id"),
                                                     json_object_get(request->body, "with"), err);
    return start_draft(core, draft, change, err);
}

void operator_undo_rollout(struct world *world, const struct rollout *rollout, const char *select)
{
    json_t *body = json_pack("{ss s{ss*}}", "id", rollout_id(rollout), "with", "select", select);
    submit(world, (struct request){undo_rollout, "undo", .body = body});
}
