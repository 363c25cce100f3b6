#include "stories/faults.h"

#include "core/model/state.h"

#define OTHER_GROUP "other"

struct machine *any_host(struct world *world)
{
    return world->machines[world_between(world, 0, (int64_t)world->machine_count - 1)]->original;
}

static enum subject any_subject(struct world *world)
{
    return (enum subject)world_between(world, 0, SUBJECT_COUNT - 1);
}

/* Short ones are as likely as long ones. */
int64_t any_duration_ms(struct world *world, int64_t longest_ms)
{
    int64_t scale_ms = longest_ms >> world_between(world, 0, 8);
    return world_between(world, scale_ms / 2, scale_ms);
}

static struct weather any_weather(struct world *world)
{
    static const struct weather weathers[] = {
        {.cut = true},        {.cut = true},        {.cut = true},
        {.loss_percent = 20}, {.loss_percent = 70}, {.delay_ms = 3 * SECOND_MS},
    };
    return PICK(world, weathers);
}

struct rhythm any_rhythm(struct world *world)
{
    static const int64_t periods_ms[] = {500, SECOND_MS, SECOND_MS, 2 * SECOND_MS, 5 * SECOND_MS};
    struct rhythm rhythm = {.period_ms = PICK(world, periods_ms)};
    rhythm.networks = (size_t)world_between(world, 0, 2);
    rhythm.mnfa_timeout_ms = world_chance(world, 50) ? 20 * SECOND_MS : 0;
    rhythm.on_failure = world_chance(world, 50);
    rhythm.max_parallel = (int)world_between(world, 0, 2);
    return rhythm;
}

static void spoil_path(struct world *world)
{
    struct machine *host = any_host(world);
    enum path path = (enum path)world_between(world, LINK, CLUSTER);
    network_set(world, host, path, any_weather(world));
}

/* A switch takes some of a site's hosts, an uplink all, and the controller's own every site's. */
static void partition(struct world *world)
{
    const struct site *site = world_chance(world, 80) ? any_host(world)->site : NULL;
    int percent = world_chance(world, 50) ? 100 : 60;
    EACH_MACHINE(machine, world) {
        if ((!site || machine->site == site) && world_chance(world, percent))
            machine_set_weather(world, machine, CUT);
    }
}

static void mend_some(struct world *world)
{
    int percent = (int)world_between(world, 20, 100);
    INDEX_FOREACH(struct polled_site, site, &world->polled)
        polled_set_down(world, site, site->down && !world_chance(world, percent));
    EACH_MACHINE(machine, world) {
        if (machine != machine->original || !world_chance(world, percent))
            continue;
        machine_power_on(world, machine);
        for (enum path path = LINK; path < PATH_COUNT; path++) {
            if (world_chance(world, 85))
                network_set(world, machine, path, FAIR);
        }
    }
}

static void power_cycle(struct world *world, struct machine *host)
{
    machine_power_off(world, host);
    machine_power_on(world, host);
}

static void hurt_host(struct world *world)
{
    static void (*const hurts[])(struct world *, struct machine *) = {
        machine_power_off, machine_restart_agent, network_sever, power_cycle};
    struct machine *host = any_host(world);
    PICK(world, hurts)(world, host);
}

static void restart_controller(struct world *world)
{
    static void (*const ends[])(struct world *) = {controller_kill, controller_unplug,
                                                   controller_stop};
    PICK(world, ends)(world);
    world_run(world, any_duration_ms(world, world_chance(world, 10) ? 10 * MINUTE_MS : MINUTE_MS));
    controller_start(world);
}

static void stall_controller(struct world *world)
{
    int64_t duration_ms = any_duration_ms(world, 2 * MINUTE_MS);
    controller_stall(world, duration_ms);
    world_run(world, duration_ms / 2);
}

/* Many stalls, each too brief to cost an agent its link, or only just long enough. */
static void stutter(struct world *world)
{
    int64_t stall_ms = world_between(world, SECOND_MS / 2, 5 * SECOND_MS);
    int64_t gap_ms = world_between(world, SECOND_MS, 8 * SECOND_MS);
    for (int64_t stalls = world_between(world, 2, 8); stalls > 0; stalls--) {
        controller_stall(world, stall_ms);
        world_run(world, stall_ms + gap_ms);
    }
}

static void step_controller_clock(struct world *world)
{
    static const int64_t aheads_ms[] = {0, 0, 0, 0, 5 * MINUTE_MS, HOUR_MS, -DAY_MS, 100 * DAY_MS};
    controller_set_clock(world, PICK(world, aheads_ms));
}

static void change_store(struct world *world)
{
    static const int percents[] = {0, 0, 0, 30, 100};
    world->store.fail_percent = PICK(world, percents);
    world->store.doubt_percent = PICK(world, percents);
    world->store.delay_ms = world_chance(world, 30) ? 2 * SECOND_MS : 0;
}

static void change_thing(struct world *world)
{
    static const enum manner manners[] = {PROBE_WORKS, PROBE_WORKS, PROBE_WORKS, PROBE_FAILS,
                                          PROBE_NEVER_ANSWERS};
    struct machine *host = any_host(world);
    enum subject subject = any_subject(world);
    host->things[subject].manner = PICK(world, manners);
    host->things[subject].takes_ms = any_duration_ms(world, 40 * SECOND_MS);
    int place = world_chance(world, 20);
    machine_install(world, host, subject, place, (int)world_between(world, 1, 2));
    if (world_chance(world, 50))
        operator_audit(world, host, subject);
}

static void change_check(struct world *world)
{
    static const int64_t durations_ms[] = {5 * SECOND_MS, 20 * SECOND_MS, 0};
    static const char *const reboots[] = {"true", "if-needed", NULL};
    enum subject subject = any_subject(world);
    struct wish wish = world->operator_state.wishes[subject];
    if (!wish.version || world_chance(world, 60))
        wish.version = (int)world_between(world, 1, 2);
    if (world_chance(world, 15))
        wish.version = subject >= FIRMWARE && world_chance(world, 60) ? VERSION_BY_LABEL : 0;
    if (wish.version > 0 && world_chance(world, 10))
        wish.version = VERSION_WITH(world_between(world, 1, FLAW_COUNT - 1));
    wish.undoable = world_chance(world, 85);
    wish.enforced ^= world_chance(world, 15);
    wish.needs_motd ^= world_chance(world, 10);
    if (world_chance(world, 10))
        wish.reboot = PICK(world, reboots);
    wish.place ^= world_chance(world, 15);
    wish.workers_only ^= world_chance(world, 15);
    wish.degrade ^= world_chance(world, 15);
    wish.phased ^= world_chance(world, 10);
    int64_t *settings_ms[] = {&wish.interval_ms, &wish.timeout_ms, &wish.retry_max_ms};
    int64_t *setting_ms = PICK(world, settings_ms);
    *setting_ms = PICK(world, durations_ms);
    operator_set_check(world, subject, wish);
}

static void change_group(struct world *world)
{
    const char *name = world_chance(world, 50) ? DEFAULT_GROUP : OTHER_GROUP;
    operator_set_group(world, name, any_rhythm(world));
}

static void change_site(struct world *world)
{
    static const char *const settings[][2] = {
        {"management", "unmanaged"}, {"management", "observed"}, {"management", NULL},
        {"management", NULL},        {"group", OTHER_GROUP},     {"group", NULL},
    };
    const char *const *setting = PICK(world, settings);
    operator_set_site(world, any_host(world)->site, setting[0], setting[1]);
}

static void change_host(struct world *world)
{
    static const char *const labels[][2] = {
        {"role", "worker"},   {"role", "worker"},   {"role", NULL},
        {VERSION_LABEL, "1"}, {VERSION_LABEL, "2"}, {VERSION_LABEL, NULL},
    };
    struct machine *host = any_host(world);
    const char *const *label = PICK(world, labels);
    if (world_chance(world, 30))
        operator_lock(world, host, !host->declared.locked);
    else
        operator_label(world, host, label[0], label[1]);
}

static void delete_or_join(struct world *world)
{
    struct machine *host = any_host(world);
    if (world_chance(world, 10))
        operator_delete_site(world, host->site);
    else if (world_chance(world, 40))
        operator_delete_host(world, host);
    EACH_MACHINE(machine, world) {
        if (machine == machine->original && !machine->declared.host && world_chance(world, 70))
            operator_join(world, machine);
    }
}

static void change_suppression(struct world *world)
{
    const char *name = alarm_types[world_between(world, 0, ALARM_CLOCK_SKEW)].name;
    operator_suppress(world, name, world_chance(world, 60));
}

static void confuse_identity(struct world *world)
{
    struct machine *host = any_host(world);
    if (world_chance(world, 20))
        machine_power_on(world, machine_clone(world, host));
    else
        machine_set_clock(world, host, world_chance(world, 50) ? HOUR_MS : 0);
}

static void put_duration(json_t *policy, const char *key, int64_t ms)
{
    json_put_text(policy, key, duration_text(ms).text);
}

json_t *any_policy(struct world *world)
{
    static const char *const waves[] = {"1", "1", "1", "2", "1,2", "1,3", "1,50%", "30%,60%"};
    static const char *const budgets[] = {"0", "0", "1", "3", "50%"};
    json_t *policy =
        json_pack("{s[s] ss}", "waves", PICK(world, waves), "gates", subject_names[GATE]);
    json_put_text(policy, "max_failures", PICK(world, budgets));
    json_put_flag(policy, "undo", world_chance(world, 75));
    json_put_int(policy, "max_parallel", world_between(world, 1, 3));
    json_put_int(policy, "hosts_at_once", world_between(world, 1, 3));
    json_put_int(policy, "min_available", world_chance(world, 40));
    put_duration(policy, "confirm_within", world_between(world, 15, 25) * SECOND_MS);
    if (world_chance(world, 70))
        put_duration(policy, "soak", FLAW_SHOWS_AFTER_MS + world_between(world, 0, 4) * SECOND_MS);
    if (world_chance(world, 20))
        put_duration(policy, "delay", any_duration_ms(world, 10 * SECOND_MS));
    if (world_chance(world, 20))
        json_put_text(policy, "first", "role=worker");
    if (world_chance(world, 40)) {
        json_put(policy, "before", json_pack("[s]", "drain"));
        json_put(policy, "after", json_pack("[s]", "undrain"));
    }
    return policy;
}

static void change_policy(struct world *world)
{
    operator_set_policy(world, world_chance(world, 80) ? POLICY : "default", any_policy(world));
}

static void put_pace(struct world *world, json_t *options)
{
    json_put_int(options, "max_parallel", world_between(world, 1, 3));
    json_put_int(options, "hosts_at_once", world_between(world, 1, 2));
    json_put_int(options, "canary", world_chance(world, 40) ? world_between(world, 1, 2) : 0);
    json_put_int(options, "max_failures", world_between(world, 0, 3));
    put_duration(options, "delay", any_duration_ms(world, 20 * SECOND_MS));
}

void start_any_rollout(struct world *world)
{
    enum subject first = any_subject(world), second = any_subject(world);
    json_t *options =
        json_pack("{s[ss*]}", "checks", subject_names[first],
                  second == first || world_chance(world, 50) ? NULL : subject_names[second]);
    bool has_policy =
        json_object_get(world->operator_state.policies, POLICY) && world_chance(world, 60);
    if (has_policy)
        json_put_text(options, "policy", POLICY);
    if (!has_policy || world_chance(world, 20))
        put_pace(world, options);
    json_put_flag(options, "force", world_chance(world, 30));
    if (world->operator_state.release && world_chance(world, 30))
        json_array_append_new(json_object_get(options, "checks"),
                              json_string(subject_names[RELEASE]));
    else if (world_chance(world, 30))
        json_put_text(options, "gates", subject_names[any_subject(world)]);
    if (has_policy && world_chance(world, 10)) {
        json_object_del(options, "checks");
        json_put_flag(options, "all", true);
    }
    operator_start_rollout(world, options);
}

/* One that is live if there is any, but now and then one that has ended. NULL if there is none. */
static const struct rollout *any_rollout(struct world *world, int ended_percent)
{
    if (!controller_is_serving(world))
        return NULL;
    const struct rollouts *rollouts = &world->controller.core->rollouts;
    bool is_live = rollouts->live.count > 0 && !world_chance(world, ended_percent);
    const struct index *among = is_live ? &rollouts->live : &rollouts->all;
    if (among->count == 0)
        return NULL;
    return index_at(among, (size_t)world_between(world, 0, (int64_t)among->count - 1));
}

static void undo_rollout(struct world *world)
{
    const struct rollout *rollout = any_rollout(world, 50);
    if (rollout && !rollout_fixes(rollout, subject_names[CERTIFICATE]))
        operator_undo_rollout(world, rollout, world_chance(world, 25) ? "host=h001" : NULL);
}

static void steer_rollout(struct world *world)
{
    static const char *const verbs[] = {"pause", "abort", "resume", "resume", "resume", "retry"};
    const struct rollout *rollout = any_rollout(world, 10);
    if (world_chance(world, 5))
        operator_abort_all(world);
    else if (rollout)
        operator_steer_rollout(world, rollout, PICK(world, verbs));
}

static enum fix_manner any_fix_manner(struct world *world)
{
    static const enum fix_manner manners[] = {FIX_WORKS, FIX_WORKS, FIX_WORKS,
                                              FIX_FAILS, FIX_HANGS, FIX_CHANGES_NOTHING};
    return PICK(world, manners);
}

void change_fixer(struct world *world)
{
    static const enum side_effect effects[] = {HARMS_NOTHING, SPOILS_VICTIM, BREAKS_VICTIMS_PROBE};
    struct fixer *fixer = &any_host(world)->fixer;
    fixer->manner = any_fix_manner(world);
    fixer->takes_ms = any_duration_ms(world, FIX_TIMEOUT_MS);
    fixer->side_effect = PICK(world, effects);
    fixer->victim = any_subject(world);
}

static void hinder_undo(struct world *world)
{
    struct machine *host = any_host(world);
    host->fixer.disk_is_full = world_chance(world, 25);
    host->fixer.hooks_fail = world_chance(world, 25);
    host->fixer.undo_fails = world_chance(world, 25);
    host->asks_for_reboot = world_chance(world, 50);
    if (world_chance(world, 20))
        copies_expire(world, host);
    if (host->agent.is_old)
        machine_upgrade_agent(world, host);
}

static void add_host(struct world *world)
{
    struct machine *machine = site_add_machine(world, any_host(world)->site);
    machine->agent.is_old = world_chance(world, 30);
    machine_power_on(world, machine);
    operator_join(world, machine);
}

static void change_polled(struct world *world)
{
    if (world->polled.count == 0)
        return;
    struct polled_site *site =
        index_at(&world->polled, (size_t)world_between(world, 0, (int64_t)world->polled.count - 1));
    polled_set_down(world, site, world_chance(world, 40));
    site->manner = any_fix_manner(world);
    if (world_chance(world, 50))
        operator_set_release(world, (int)world_between(world, 1, 3));
    /* Time cannot take back a new intermediate before the audit that confirms it. */
    if (controller_is_serving(world) && world->controller.core->rollouts.live.count == 0)
        polled_age_intermediate(world, site, world_between(world, 2, 200) * DAY_MS);
}

static const struct fault {
    void (*strike)(struct world *world);
    int weight;
    enum fault_range range;
} faults[] = {
    {spoil_path, 6, FAULTS_OF_HEARTBEATS},
    {partition, 5, FAULTS_OF_HEARTBEATS},
    {mend_some, 10, FAULTS_OF_HEARTBEATS},
    {hurt_host, 5, FAULTS_OF_HEARTBEATS},
    {restart_controller, 3, FAULTS_OF_HEARTBEATS},
    {stall_controller, 2, FAULTS_OF_HEARTBEATS},
    {stutter, 1, FAULTS_OF_HEARTBEATS},
    {change_store, 4, FAULTS_OF_THE_FLEET},
    {change_thing, 14, FAULTS_OF_THE_FLEET},
    {change_group, 3, FAULTS_OF_THE_FLEET},
    {change_site, 4, FAULTS_OF_THE_FLEET},
    {change_host, 6, FAULTS_OF_THE_FLEET},
    {delete_or_join, 4, FAULTS_OF_THE_FLEET},
    {add_host, 1, FAULTS_OF_THE_FLEET},
    {confuse_identity, 2, FAULTS_OF_THE_FLEET},
    {change_suppression, 1, FAULTS_OF_THE_FLEET},
    {steer_rollout, 8, FAULTS_OF_THE_FLEET},
    {undo_rollout, 3, FAULTS_OF_THE_FLEET},
    {change_fixer, 6, FAULTS_OF_THE_FLEET},
    {hinder_undo, 5, FAULTS_OF_THE_FLEET},
    {change_polled, 4, FAULTS_OF_THE_FLEET},
    {step_controller_clock, 3, FAULTS_OF_THE_FLEET},
    {change_check, 12, FAULTS_OF_SPECS},
    {change_policy, 2, FAULTS_OF_SPECS},
    {start_any_rollout, 10, FAULTS_OF_SPECS},
};

/* Each run leaves some kinds out, so that the others are not always drowned. */
void strike_often(struct world *world, enum fault_range range, int64_t strikes, int64_t gap_max_ms)
{
    int64_t weights[ARRAY_LEN(faults)], total = 0;
    for (size_t i = 0; i < ARRAY_LEN(faults); i++)
        total += weights[i] =
            faults[i].range <= range && world_chance(world, 75) ? faults[i].weight : 0;
    while (total > 0 && strikes-- > 0) {
        size_t kind = 0;
        for (int64_t lot = world_between(world, 0, total - 1); lot >= weights[kind]; kind++)
            lot -= weights[kind];
        faults[kind].strike(world);
        world_run(world, any_duration_ms(world, gap_max_ms));
    }
}
