/* A core for a test to drive by hand, at a time that stands still. */
#ifndef TESTS_CORE_RUNNING_CORE_H
#define TESTS_CORE_RUNNING_CORE_H
#include "core/core.h"
#include "core/link.h"
#include "json_literal.h"

#define NOW ((struct instant){.mono_ms = MINUTE_MS, .wall_ms = 20000 * DAY_MS})

static inline void load(struct core *core, const char *key, const char *text)
{
    struct error err;
    json_t *body = json_literal(text);
    assert_int_equal(core_load(core, key, body, &err), 0);
    json_decref(body);
}

/* Run the core until it has nothing to do, and give each of its actions to `act`. */
static inline void run(struct core *core, void (*act)(struct core *, const struct action *, void *),
                       void *context)
{
    for (bool busy = true; busy;) {
        busy = core_run(core, NOW) <= NOW.mono_ms;
        for (struct action action; core_next_action(core, &action); action_fini(&action)) {
            busy = true;
            act(core, &action, context);
        }
    }
}

/* For run(): commits succeed, and every probe finds `facts`. */
static inline void answer(struct core *core, const struct action *action, void *facts)
{
    if (action->type == ACTION_COMMIT) {
        writer_committed(core, COMMIT_DONE, NULL, NOW);
    } else if (action->type == ACTION_PROBE) {
        struct probe_result result = {
            .check = action->probe.check, .request = action->probe.request, .facts = facts};
        link_probe_result(core, action->link, &result, NOW);
    }
}
#endif
