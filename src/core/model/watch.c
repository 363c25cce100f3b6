#include "core/model/watch.h"

#include <stdlib.h>

#include "core/model/state.h"

static void add_names(json_t *watched, const json_t *names, bool are_gates)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        json_put_flag(watched, json_string_value(json_array_get(names, i)), are_gates);
}

/* {CHECK: whether it is a gate} */
static json_t *list_watched(const struct core *core, const struct rollout *rollout)
{
    json_t *watched = json_object();
    if (!rollout->is_live && !index_find(&core->rollouts.standing, rollout->name))
        return watched;
    for (size_t i = 0; rollout->stored.enforces && i < rollout->task_count; i++) {
        const struct check *check = index_find(&core->fleet.checks, rollout->tasks[i].check);
        add_names(watched, check ? check->spec.needs : NULL, false);
    }
    add_names(watched, rollout->stored.checks, false);
    add_names(watched, rollout->stored.policy.gates, true);
    return watched;
}

void rollout_update_watches(struct core *core, struct rollout *rollout)
{
    while (rollout->watch_count > 0)
        listing_clear(&rollout->watches[--rollout->watch_count].listing);
    free(rollout->watches);

    json_t *watched = list_watched(core, rollout), *is_gate;
    rollout->watches = NULL;
    const char *check;
    json_object_foreach(watched, check, is_gate) {
        if (!rollout->watches)
            rollout->watches = xcalloc(json_object_size(watched), sizeof(struct watch));
        struct watch *watch = &rollout->watches[rollout->watch_count++];
        *watch = (struct watch){.rollout = rollout, .is_gate = json_is_true(is_gate)};
        listing_set(&watch->listing, &core->rollouts.watches, "%s %s", check, rollout->name);
    }
    json_decref(watched);
}
