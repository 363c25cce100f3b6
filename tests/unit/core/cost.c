/* Ten times the hosts or the checks must not be much more than ten times the work. Work is counted,
 * not timed: the visits that health is charged, the JSON values made, and the bytes stored. */
#include "checks/kinds.h"
#include "core/health/work.h"
#include "core/plan.h"
#include "running_core.h"

#define GROWTH_MAX 12
#define PERIOD_MS SECOND_MS /* The default. */
#define TICK_MS 10
#define TOKEN "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* In place of checks/kinds.c, so that there are no built-in checks. */
const struct check_kind *const check_kinds[] = {&command_kind, &file_kind, NULL};

enum measure { VISITS, ALLOCATIONS, BYTES_STORED, MEASURE_COUNT };
struct cost {
    uint64_t of[MEASURE_COUNT];
};

static uint64_t allocations;

static void *count_allocation(size_t size)
{
    allocations++;
    return xmalloc(size);
}

/* One subcloud. The link of each host has the host's number, from 1. */
struct site {
    struct core *core;
    struct instant now;
    size_t hosts, checks;
    size_t silent; /* The first so many hosts send no pulses. */
    json_t *good, *bad, *facts;
    uint64_t bytes_stored, longest_run;
};

static struct phrase name_of(const char *prefix, size_t number)
{
    struct phrase name;
    snprintf(name.text, sizeof(name.text), "%s%04zu", prefix, number);
    return name;
}

static void carry_out(struct site *site, const struct action *action)
{
    if (action->type == ACTION_COMMIT) {
        const struct batch *batch = action->commit.batch;
        for (size_t i = 0; i < batch->count; i++)
            site->bytes_stored += json_dumpb(batch->records[i].body, NULL, 0, 0);
        writer_committed(site->core, COMMIT_DONE, NULL, site->now);
    } else if (action->type == ACTION_PROBE) {
        struct probe_result result = {
            .check = action->probe.check, .request = action->probe.request, .facts = site->facts};
        link_probe_result(site->core, action->link, &result, site->now);
    }
}

static void settle(struct site *site)
{
    for (bool busy = true; busy;) {
        uint64_t before = site->core->health.work;
        busy = core_run(site->core, site->now) <= site->now.mono_ms;
        if (site->core->health.work - before > site->longest_run)
            site->longest_run = site->core->health.work - before;
        for (struct action action; core_next_action(site->core, &action); action_fini(&action)) {
            busy = true;
            carry_out(site, &action);
        }
    }
}

/* The hosts' pulses are spread over the period. */
static void pass_time(struct site *site, int64_t duration_ms)
{
    for (int64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += TICK_MS) {
        site->now.mono_ms += TICK_MS;
        site->now.wall_ms += TICK_MS;
        size_t first = 1 + (size_t)(site->now.mono_ms % PERIOD_MS / TICK_MS);
        for (size_t host = first; host <= site->hosts; host += PERIOD_MS / TICK_MS) {
            if (host > site->silent)
                link_pulse(site->core, host, (uint64_t)site->now.mono_ms, site->now);
        }
        settle(site);
    }
}

struct canned_write {
    struct write write;
    struct batch batch;
};

static int plan_canned(struct write *write, const struct core *core, struct change *change,
                       struct error *err)
{
    (void)core, (void)err;
    batch_move(&change->batch, &CONTAINER_OF(write, struct canned_write, write)->batch);
    return 0;
}

static void expect_success(struct write *write, const struct error *err)
{
    (void)write;
    assert_null(err);
}

static void commit(struct site *site, struct change *change)
{
    struct error err;
    struct canned_write canned = {.write = {.plan = plan_canned, .done = expect_success}};
    batch_move(&canned.batch, &change->batch);
    change_fini(change);
    assert_int_equal(writer_submit(site->core, &canned.write, &err), 0);
    settle(site);
    batch_fini(&canned.batch);
}

/* Takes over `checks`. Returns the report. */
static json_t *apply_checks(struct site *site, json_t *checks, bool dry_run)
{
    struct error err;
    struct change change = {.now = site->now};
    json_t *document = json_pack("{so}", "checks", checks), *report = NULL;
    struct fleet_file *file = fleet_file_read(document, &err);
    assert_non_null(file);
    assert_int_equal(plan_fleet_file(site->core, file, 0, &change, &report, &err), 0);
    struct review *review = review_new(&site->core->fleet, &change.batch, false);
    int rc = PLAN_UNFINISHED;
    while (rc == PLAN_UNFINISHED)
        rc = review_advance(review, site->now, report, &err);
    assert_int_equal(rc, 0);
    review_free(review);
    if (dry_run)
        change_fini(&change);
    else
        commit(site, &change);
    fleet_file_free(file);
    json_decref(document);
    return report;
}

static void expect_everywhere(struct site *site, const char *output)
{
    json_t *checks = json_object();
    for (size_t i = 0; i < site->checks; i++)
        json_put(checks, name_of("c", i).text,
                 json_pack("{ss s[s] ss sb ss ss}", "kind", "command", "run", "hi", "expect",
                           output, "degrade", true, "interval", "1h", "retry_max", "1h"));
    json_decref(apply_checks(site, checks, false));
}

static size_t alarms(const struct site *site)
{
    return site->core->fleet.totals.alarms[SEVERITY_MAJOR];
}

static size_t hosts_with(const struct site *site, enum availability availability)
{
    return site->core->fleet.totals.hosts[availability];
}

/* The phases of a site's life. */

static void join_one_by_one(struct site *site)
{
    for (size_t i = 1; i <= site->hosts; i++) {
        struct error err;
        struct change change = {.now = site->now};
        struct phrase name = name_of("Host", i);
        struct join join = {.secret_sha256 = TOKEN, .host = name.text, .key = name.text};
        char *subcloud = NULL;
        assert_int_equal(plan_join(site->core, &join, &change, &subcloud, &err), 0);
        commit(site, &change);
        struct hello hello = {
            .subcloud = subcloud, .host = name.text, .key = name.text, .boot_id = name.text};
        assert_int_equal(link_open(site->core, i, &hello, site->now, &err), 0);
        settle(site);
        free(subcloud);
    }
    pass_time(site, MINUTE_MS); /* Past the grace period. */
    assert_int_equal(hosts_with(site, AVAILABILITY_AVAILABLE), site->hosts);
}

static void rest(struct site *site)
{
    pass_time(site, 10 * PERIOD_MS);
}

static void drift(struct site *site, size_t host, size_t check)
{
    site->facts = site->bad;
    link_noticed_change(site->core, host, name_of("c", check).text, site->now);
    settle(site);
    site->facts = site->good;
}

/* Each is then the first by name, and so rewords an alarm. */
static void drift_one_by_one(struct site *site)
{
    for (size_t host = site->hosts; host > 0; host--)
        drift(site, host, 0);
    for (size_t check = site->checks - 1; check > 0; check--)
        drift(site, site->hosts, check);
    pass_time(site, PERIOD_MS);
    assert_int_equal(alarms(site), site->hosts + site->checks);
}

static void drift_all_at_once(struct site *site)
{
    expect_everywhere(site, "other");
    pass_time(site, PERIOD_MS);
    assert_int_equal(hosts_with(site, AVAILABILITY_DEGRADED), site->hosts);
}

static void suppress(struct site *site, const char *alarm, const char *entity)
{
    struct error err;
    struct change change = {.now = site->now};
    assert_int_equal(plan_alarm_suppress(site->core, alarm, entity, true, &change, &err), 0);
    commit(site, &change);
}

static void suppress_one(struct site *site)
{
    suppress(site, "clock-skew", NULL);
    suppress(site, "out-of-sync", "subcloud=oslo.resource=c0000");
    assert_int_equal(alarms(site), site->hosts + site->checks - 1);
}

static void suppress_all(struct site *site)
{
    suppress(site, "out-of-sync", NULL);
    suppress(site, "host-degraded-by-check", NULL);
    assert_int_equal(alarms(site), 0);
}

/* The checks come in pairs that share a file, and the first pair clashes. */
static void review_clashes(struct site *site)
{
    json_t *checks = json_object();
    for (size_t i = 0; i < site->checks; i++)
        json_put(checks, name_of("c", i).text,
                 json_pack("{ss ss+ ss}", "kind", "file", "path", name_of("/", i / 2).text,
                           "/${host}", "content", i < 2 ? name_of("", i).text : "same"));
    json_t *report = apply_checks(site, checks, true);
    assert_int_equal(json_array_size(json_object_get(report, "warnings")), 1);
    json_decref(report);
}

static void lose_half(struct site *site)
{
    site->silent = site->hosts / 2;
    pass_time(site, 15 * PERIOD_MS);
    assert_int_equal(site->core->fleet.totals.alarms[SEVERITY_CRITICAL], 1);
}

static const struct phase {
    const char *name;
    void (*play)(struct site *site);
    bool grows_with_hosts, grows_with_checks;
} phases[] = {
    {"joining", join_one_by_one, true, true},
    {"rest", rest, true, false},
    {"drift, one by one", drift_one_by_one, true, true},
    {"drift, all at once", drift_all_at_once, true, true},
    {"rest, with alarms", rest, true, false},
    {"suppressing one alarm", suppress_one, false, false},
    {"suppressing all", suppress_all, true, true},
    {"reviewing clashes", review_clashes, true, true},
    {"an outage", lose_half, true, true},
};

static struct site site_new(size_t hosts, size_t checks)
{
    struct site site = {.core = core_new(1, NOW),
                        .now = NOW,
                        .hosts = hosts,
                        .checks = checks,
                        .good = json_literal("{'exit': 0, 'output': 'hello'}"),
                        .bad = json_literal("{'exit': 0, 'output': 'bye'}")};
    struct error err;
    struct change change = {.now = NOW};
    json_t *token = json_literal("{'subcloud': 'oslo', 'uses': 10000}");
    site.facts = site.good;
    core_start(site.core, NOW);
    settle(&site);
    assert_int_equal(plan_join_token_create(site.core, TOKEN, token, &change, &err), 0);
    commit(&site, &change);
    json_decref(token);
    expect_everywhere(&site, "hello");
    return site;
}

static void site_fini(struct site *site)
{
    core_free(site->core);
    json_decref(site->good);
    json_decref(site->bad);
}

static struct cost spent_so_far(const struct site *site)
{
    return (struct cost){{site->core->health.work, allocations, site->bytes_stored}};
}

static void play(size_t hosts, size_t checks, struct cost costs[ARRAY_LEN(phases)])
{
    struct site site = site_new(hosts, checks);
    for (size_t i = 0; i < ARRAY_LEN(phases); i++) {
        struct cost before = spent_so_far(&site);
        phases[i].play(&site);
        costs[i] = spent_so_far(&site);
        for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
            costs[i].of[measure] -= before.of[measure];
    }
    site_fini(&site);
}

static void compare(const struct phase *phase, struct cost small, struct cost large, bool grows)
{
    static const char *const names[] = {"visits", "allocations", "bytes stored"};
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        uint64_t most = grows ? small.of[i] * GROWTH_MAX : small.of[i] + small.of[i] / 10;
        if (large.of[i] > most)
            fail_msg("%s: %zu %s became %zu", phase->name, (size_t)small.of[i], names[i],
                     (size_t)large.of[i]);
    }
}

static void ten_times_the_hosts_of_a_subcloud(void **state)
{
    (void)state;
    struct cost small[ARRAY_LEN(phases)], large[ARRAY_LEN(phases)];
    play(40, 4, small);
    play(400, 4, large);
    for (size_t i = 0; i < ARRAY_LEN(phases); i++)
        compare(&phases[i], small[i], large[i], phases[i].grows_with_hosts);
}

static void ten_times_the_checks(void **state)
{
    (void)state;
    struct cost small[ARRAY_LEN(phases)], large[ARRAY_LEN(phases)];
    play(6, 30, small);
    play(6, 300, large);
    for (size_t i = 0; i < ARRAY_LEN(phases); i++)
        compare(&phases[i], small[i], large[i], phases[i].grows_with_checks);
}

/* When all the hosts lose their links at one moment, all their audits must be restarted. */
static void a_subcloud_is_assessed_in_slices(void **state)
{
    (void)state;
    struct site site = site_new(150, 200);
    join_one_by_one(&site);
    for (size_t host = 1; host <= site.hosts; host++)
        link_pulse(site.core, host, UINT32_MAX, site.now);
    site.silent = site.hosts;
    pass_time(&site, 15 * PERIOD_MS);
    assert_int_equal(hosts_with(&site, AVAILABILITY_OFFLINE), site.hosts);
    assert_in_range(site.longest_run, HEALTH_VISITS_PER_RUN, HEALTH_VISITS_PER_RUN + 1000);
    site_fini(&site);
}

static size_t slices_to_plan(size_t subclouds, size_t hosts)
{
    struct error err;
    struct change change = {.now = NOW};
    json_t *written = json_object(), *names = json_object(), *report = NULL;
    for (size_t i = 0; i < hosts; i++)
        json_put(names, name_of("h", i).text, json_object());
    for (size_t i = 0; i < subclouds; i++)
        json_put(written, name_of("s", i).text, json_pack("{sO*}", "hosts", hosts ? names : NULL));
    json_t *document = json_pack("{so}", "subclouds", written);
    struct fleet_file *file = fleet_file_read(document, &err);
    struct core *core = core_new(1, NOW);
    struct fleet_plan *plan = fleet_plan_new(core, file, 0);
    size_t slices = 1;
    while (fleet_plan_advance(plan, &change, &report, &err) == PLAN_UNFINISHED)
        slices++;
    assert_int_equal(change.batch.count, subclouds * (1 + hosts));
    fleet_plan_free(plan);
    change_fini(&change);
    core_free(core);
    fleet_file_free(file);
    json_decref(report);
    json_decref(document);
    json_decref(names);
    return slices;
}

static void a_large_file_is_planned_in_slices(void **state)
{
    (void)state;
    size_t many = 2 * (size_t)FLEET_VISITS_PER_RUN + 1;
    assert_int_equal(slices_to_plan(10, 10), 1);
    assert_true(slices_to_plan(many, 0) > 2);
    assert_true(slices_to_plan(1, many) > 2);
}

struct import_write {
    struct write write;
    struct host_import *import;
    json_t *report;
    bool is_done;
};

static int plan_import(struct write *write, const struct core *core, struct change *change,
                       struct error *err)
{
    (void)core;
    struct import_write *own = CONTAINER_OF(write, struct import_write, write);
    return host_import_advance(own->import, change, &own->report, err);
}

static void end_import(struct write *write, const struct error *err)
{
    assert_null(err);
    CONTAINER_OF(write, struct import_write, write)->is_done = true;
}

enum write_part { PLANNING, VETTING, APPLYING, FREEING, PART_COUNT };

/* Count the runs that leave each part of the import of 100 hosts unfinished. */
static void count_import_runs(size_t labels, size_t runs[PART_COUNT])
{
    struct error err;
    struct site site = {.core = core_new(1, NOW), .now = NOW};
    const struct writer *writer = &site.core->writer;
    json_t *hosts = json_object(), *labelled = json_object();
    for (size_t i = 0; i < labels; i++)
        json_put_text(labelled, name_of("l", i).text, "true");
    for (size_t i = 0; i < 100; i++)
        json_put(hosts, name_of("h", i).text, json_pack("{sO}", "labels", labelled));
    core_start(site.core, NOW);
    settle(&site);

    struct import_write own = {.write = {.plan = plan_import, .done = end_import},
                               .import = host_import_new(site.core, "s", hosts)};
    assert_int_equal(writer_submit(site.core, &own.write, &err), 0);
    while (!own.is_done || writer->spent.count > 0) {
        int64_t wake_ms = core_run(site.core, NOW);
        runs[PLANNING] += !own.report;
        runs[VETTING] += writer->overlay != NULL;
        runs[APPLYING] += writer->state == WRITER_APPLYING;
        runs[FREEING] += writer->spent.count > 0 && wake_ms == NOW.mono_ms;
        for (struct action action; core_next_action(site.core, &action); action_fini(&action))
            carry_out(&site, &action);
    }
    assert_int_equal(json_get_int(own.report, "created", 0), 100);
    host_import_free(own.import);
    core_free(site.core);
    json_decref(own.report);
    json_decref(hosts);
    json_decref(labelled);
}

static void a_change_is_sliced_by_the_size_of_its_records(void **state)
{
    (void)state;
    size_t light[PART_COUNT] = {0}, heavy[PART_COUNT] = {0};
    count_import_runs(1, light);
    count_import_runs(500, heavy);
    for (enum write_part part = 0; part < PART_COUNT; part++) {
        assert_int_equal(light[part], 0);
        assert_in_range(heavy[part], 3, 20);
    }
}

int main(void)
{
    json_set_alloc_funcs(count_allocation, free);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_times_the_hosts_of_a_subcloud),
        cmocka_unit_test(ten_times_the_checks),
        cmocka_unit_test(a_subcloud_is_assessed_in_slices),
        cmocka_unit_test(a_large_file_is_planned_in_slices),
        cmocka_unit_test(a_change_is_sliced_by_the_size_of_its_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
