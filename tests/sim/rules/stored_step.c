#include "rules/stored_step.h"

#include <string.h>

#include "world/world.h"

#define PREFIX "rollout/"

bool stored_step_read(const char *key, json_t *body, struct stored_step *step)
{
    if (!text_starts_with(key, PREFIX))
        return false;
    text_clean(step->parts, sizeof(step->parts), key, strlen(key));
    char *rest = step->parts + strlen(PREFIX);
    step->key = key;
    step->rollout = strsep(&rest, "/");
    step->site = strsep(&rest, "/");
    step->host = rest;
    step->body = body;
    return step->host != NULL;
}

bool stored_step_next(const struct world *world, size_t *at, struct stored_step *step)
{
    const struct index *records = &world->store.records;
    for (*at = *at ? *at : index_after(records, PREFIX); *at < records->count;) {
        const struct entry *record = index_at(records, (*at)++);
        if (!text_starts_with(record->name, PREFIX))
            return false;
        if (stored_step_read(record->name, record->body, step))
            return true;
    }
    return false;
}

bool stored_step_is(const struct stored_step *step, const char *state)
{
    return text_equal(json_get_text(step->body, "state"), state);
}

json_t *stored_step_rollout(const struct world *world, const struct stored_step *step)
{
    return store_get(&world->store, ROLLOUT_KEY, step->rollout);
}

int64_t stored_step_phase(const struct world *world, const struct stored_step *step)
{
    json_t *rollout = stored_step_rollout(world, step), *check;
    int64_t position = json_get_int(step->body, "position", 0);
    size_t i;
    json_array_foreach(json_object_get(rollout, "checks"), i, check) {
        json_t *pin = json_object_get(json_object_get(rollout, "pins"), json_string_value(check));
        int64_t tasks = max_ms(json_get_int(pin, "phases", 0), 1);
        if (position < tasks)
            break;
        position -= tasks;
    }
    return position;
}
