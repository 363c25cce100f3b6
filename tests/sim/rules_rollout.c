/* Rule 4, checked whenever a fix is sent, against the store alone: that is all that a controller
 * which crashed at this moment would know. */
#include <stdlib.h>
#include <string.h>

#include "rules.h"

/* A stored step, with its key taken apart. */
struct stored_step {
    char key[64];
    const char *rollout, *site, *host;
    json_t *body;
};

/* The next stored step from position *at on. */
static bool next_step(const struct world *world, size_t *at, struct stored_step *step)
{
    const struct index *records = &world->store.records;
    for (*at = *at ? *at : index_after(records, "rollout/"); *at < records->count;) {
        const struct entry *record = index_at(records, (*at)++);
        if (!text_starts_with(record->name, "rollout/"))
            return false;
        text_clean(step->key, sizeof(step->key), record->name, strlen(record->name));
        char *rest = strchr(step->key, '/') + 1;
        step->rollout = strsep(&rest, "/");
        step->site = strsep(&rest, "/");
        step->host = rest;
        step->body = record->body;
        if (step->host)
            return true;
    }
    return false;
}

static bool is_running(const struct stored_step *step)
{
    return text_equal(json_get_text(step->body, "state"), "running");
}

static const char *group_of(const struct world *world, const char *site)
{
    json_t *record = store_get(&world->store, SUBCLOUD_KEY, site);
    return record ? json_get_text_or(record, "group", DEFAULT_GROUP) : NULL;
}

static void check_limits(struct world *world, const struct stored_step *own, json_t *rollout)
{
    json_t *sites = json_object(), *group_sites = json_object();
    const char *group = group_of(world, own->site);
    int64_t hosts = 0, holders = 0, last_finish_ms = 0;
    struct stored_step step;
    for (size_t at = 0; next_step(world, &at, &step);) {
        bool same_rollout = text_equal(step.rollout, own->rollout);
        bool same_site = text_equal(step.site, own->site);
        if (same_rollout && same_site && json_get_flag(step.body, "touched"))
            last_finish_ms = max_ms(last_finish_ms, json_get_int(step.body, "finished_wall_ms", 0));
        if (!is_running(&step) || !group_of(world, step.site))
            continue;
        hosts += same_rollout && same_site;
        holders += same_site && text_equal(step.host, own->host);
        if (same_rollout)
            json_put_flag(sites, step.site, true);
        if (text_equal(group_of(world, step.site), group))
            json_put_flag(group_sites, step.site, true);
    }
    int64_t hosts_max = json_get_int(rollout, "hosts_at_once", 1);
    int64_t group_max =
        json_get_int(store_get(&world->store, "group/%s", group), "max_parallel", 0);
    REQUIRE(world, holders == 1, "rule 4: two rollouts hold %s/%s", own->site, own->host);
    REQUIRE(world, hosts <= hosts_max, "rule 4: too many hosts of %s at once", own->site);
    REQUIRE(world, (int64_t)json_object_size(sites) <= json_get_int(rollout, "max_parallel", 1),
            "rule 4: too many subclouds at once");
    /* Those under way when a limit is lowered, or a subcloud moves, may finish. */
    REQUIRE(world,
            !group_max || world->tally.regrouped ||
                (int64_t)json_object_size(group_sites) <= group_max,
            "rule 4: too many subclouds of the group %s at once", group);
    REQUIRE(world,
            hosts_max > 1 || world_now(world).wall_ms - last_finish_ms >=
                                 json_get_duration_ms(rollout, "delay", 0),
            "rule 4: %s/%s follows another host too closely", own->site, own->host);
    json_decref(sites);
    json_decref(group_sites);
}

static void check_target(struct world *world, const struct machine *host, enum subject subject,
                         json_t *fix, json_t *rollout)
{
    const struct pair *pair = &host->witness.pairs[subject];
    enum status status = witness_status(world, host, pair);
    REQUIRE(world, !json_object_get(rollout, "paused") && !json_get_flag(rollout, "aborted"),
            "rule 4: a rollout that was stopped sends a fix");
    REQUIRE(world, host->site->declared.fixable && !host->declared.locked,
            "rule 4: %s is fixed though it is locked or not managed", host->title);
    REQUIRE(world,
            status == STATUS_OUT_OF_SYNC ||
                (status == STATUS_IN_SYNC && json_get_flag(rollout, "force")),
            "rule 4: %s is fixed while %s is %s", host->title, subject_names[subject],
            status_names[status]);
    REQUIRE(world, subject_fix_version(json_object_get(fix, "input")) == pair->wish.version,
            "rule 4: %s is given another version than is declared", host->title);
}

void rules_check_fix(struct world *world, struct machine *host, enum subject subject, json_t *fix)
{
    const char *id = json_get_text(fix, "id");
    struct stored_step step;
    bool stored = false;
    for (size_t at = 0; !stored && next_step(world, &at, &step);)
        stored = is_running(&step) && text_equal(json_get_text(step.body, "fix_id"), id);
    REQUIRE(world, stored, "rule 4: a fix is sent to %s before it is stored", host->title);
    REQUIRE(world, !json_object_get(world->fixes_sent, id), "rule 4: a fix is sent twice");
    json_put_flag(world->fixes_sent, id, true);

    json_t *rollout = store_get(&world->store, ROLLOUT_KEY, step.rollout);
    check_target(world, host, subject, fix, rollout);
    check_limits(world, &step, rollout);

    /* A task is fixed again only if it never started, or an operator has asked. */
    char *task = xasprintf("%s/%s/%s", step.rollout, host->title, subject_names[subject]);
    const char *earlier = json_get_text(world->fixes_sent, task);
    bool ran =
        earlier && json_get_int(host->fixer.outcomes, earlier, FIX_NOT_STARTED) != FIX_NOT_STARTED;
    REQUIRE(world, !ran || world->tally.retried, "rule 4: %s is fixed twice", task);
    json_put_text(world->fixes_sent, task, id);
    free(task);
}
