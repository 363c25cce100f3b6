#include "core/action.h"

#include <stdlib.h>

static void grow(struct actions *actions)
{
    size_t capacity = actions->capacity * 2 + 16;
    struct action *ring = xcalloc(capacity, sizeof(*ring));
    for (size_t i = 0; i < actions->capacity; i++)
        ring[i] = actions->ring[(actions->first + i) % actions->capacity];
    free(actions->ring);
    *actions = (struct actions){.ring = ring, .count = actions->count, .capacity = capacity};
}

void actions_push(struct actions *actions, struct action action)
{
    if (actions->count == actions->capacity)
        grow(actions);
    actions->ring[(actions->first + actions->count++) % actions->capacity] = action;
}

bool actions_pop(struct actions *actions, struct action *action)
{
    if (actions->count == 0)
        return false;
    *action = actions->ring[actions->first];
    actions->first = (actions->first + 1) % actions->capacity;
    actions->count--;
    return true;
}

void actions_fini(struct actions *actions)
{
    for (struct action action; actions_pop(actions, &action);)
        action_fini(&action);
    free(actions->ring);
    *actions = (struct actions){0};
}

void action_fini(struct action *action)
{
    free(action->name);
    free(action->text);
    json_decref(action->body);
    *action = (struct action){0};
}
