/* A running core whose commits all succeed, for the targets that need one. */
#ifndef FUZZ_LIVE_CORE_H
#define FUZZ_LIVE_CORE_H
#include "core/core.h"
#include "core/outbound.h"
#include "fuzz.h"

struct live_core {
    struct core *core;
    struct instant now;   /* It stands still, but for live_core_wait(). */
    struct index records; /* Of struct entry: what a store would hold. */
    json_t *site_facts;   /* Optional and borrowed: the answer to every poll and probe of a site. */
};

static inline void live_core_store(struct live_core *live, const char *key, json_t *body)
{
    for (size_t i = live->records.count; i-- > 0;) {
        struct entry *old = index_at(&live->records, i);
        const char *rest = text_starts_with(old->name, key) ? old->name + strlen(key) : NULL;
        if (rest && (!*rest || (*rest == '/' && !body))) {
            index_remove(&live->records, old);
            entry_free(old);
        }
    }
    if (body)
        index_add(&live->records, entry_new(key, json_incref(body)));
}

static inline void live_core_act(struct live_core *live, const struct action *action)
{
    if (action->type == ACTION_COMMIT) {
        const struct batch *batch = action->commit.batch;
        for (size_t i = 0; i < batch->count; i++)
            live_core_store(live, batch->records[i].key, batch->records[i].body);
        writer_committed(live->core, COMMIT_DONE, NULL, live->now);
    } else if (live->site_facts && action->type == ACTION_POLL) {
        const struct probe_result result = {.request = action->poll.request,
                                            .facts = live->site_facts};
        poll_answered(live->core, action->poll.subcloud, &result, live->now);
    } else if (live->site_facts && action->type == ACTION_OUTBOUND_PROBE) {
        const struct probe_order *probe = &action->outbound_probe.probe;
        const struct probe_result result = {
            .check = probe->check, .request = probe->request, .facts = live->site_facts};
        outbound_probe_result(live->core, action->outbound_probe.subcloud, &result, live->now);
    }
}

/* Run it until it rests, and return when it next wants to run. No fix ever ends. */
static inline int64_t live_core_settle(struct live_core *live)
{
    int64_t wake_ms;
    do {
        wake_ms = core_run(live->core, live->now);
        for (struct action action; core_next_action(live->core, &action); action_fini(&action)) {
            live_core_act(live, &action);
            wake_ms = live->now.mono_ms;
        }
    } while (wake_ms <= live->now.mono_ms);
    return wake_ms;
}

static inline void live_core_wait(struct live_core *live, int64_t duration_ms)
{
    for (int64_t end_ms = live->now.mono_ms + duration_ms; live->now.mono_ms < end_ms;) {
        int64_t step_ms = min_ms(live_core_settle(live), end_ms) - live->now.mono_ms;
        live->now.mono_ms += step_ms;
        live->now.wall_ms += step_ms;
    }
}

/* Start a new core from the records, every one of which must load. */
static inline void live_core_restart(struct live_core *live)
{
    core_free(live->core);
    live->core = core_new(1, live->now);
    INDEX_FOREACH(const struct entry, record, &live->records) {
        struct error err = {0};
        int rc = core_load(live->core, record->name, record->body, &err);
        assert(rc == 0);
    }
    core_start(live->core, live->now);
    live_core_settle(live);
}

/* `records` is a JSON object of them by key. */
static inline struct live_core live_core_start(const char *records, json_t *site_facts)
{
    struct live_core live = {.now = {.mono_ms = MINUTE_MS, .wall_ms = 20000 * DAY_MS},
                             .site_facts = site_facts};
    json_t *all = json_loads(records, 0, NULL), *body;
    const char *key;
    assert(all);
    json_object_foreach(all, key, body)
        live_core_store(&live, key, body);
    json_decref(all);
    live_core_restart(&live);
    return live;
}

static inline void live_core_fini(struct live_core *live)
{
    core_free(live->core);
    entries_fini(&live->records);
}
#endif
