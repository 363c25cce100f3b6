#include "core/record/action.h"

#include <stdlib.h>

struct polled_fix_order polled_fix_order_copy(const struct polled_fix_order *order)
{
    struct polled_fix_order copy = *order;
    copy.id = xstrdup(order->id);
    copy.subcloud = xstrdup(order->subcloud);
    json_incref(copy.spec);
    json_incref(copy.facts);
    json_incref(copy.options);
    return copy;
}

void polled_fix_order_fini(struct polled_fix_order *order)
{
    free(order->id);
    free(order->subcloud);
    json_decref(order->spec);
    json_decref(order->facts);
    json_decref(order->options);
}

static void probe_order_fini(struct probe_order *order)
{
    free(order->check);
    free(order->kind);
    json_decref(order->input);
}

void action_fini(struct action *action)
{
    switch (action->type) {
    case ACTION_CONFIGURE:
        json_decref(action->configure.settings);
        break;
    case ACTION_PROBE:
        probe_order_fini(&action->probe);
        break;
    case ACTION_FORGET:
        free(action->forget.check);
        break;
    case ACTION_FIX:
        free(action->fix.id);
        free(action->fix.check);
        free(action->fix.kind);
        json_decref(action->fix.input);
        json_decref(action->fix.step);
        break;
    case ACTION_ASK_FIX:
        free(action->ask_fix.id);
        break;
    case ACTION_LEASE:
        free(action->lease.step);
        break;
    case ACTION_CLOSE:
        free(action->close.why);
        break;
    case ACTION_OUTBOUND_PROBE:
        free(action->outbound_probe.subcloud);
        probe_order_fini(&action->outbound_probe.probe);
        break;
    case ACTION_POLL:
        free(action->poll.subcloud);
        break;
    case ACTION_POLLED_FIX:
        polled_fix_order_fini(&action->polled_fix);
        break;
    case ACTION_POLLED_ABORT:
        free(action->polled_abort.subcloud);
        free(action->polled_abort.id);
        break;
    case ACTION_RECOVER:
        free(action->recover.entity);
        free(action->recover.subcloud);
        free(action->recover.host);
        json_decref(action->recover.argv);
        break;
    case ACTION_COMMIT:
    case ACTION_READ_REVISION:
        break;
    case ACTION_LOG:
        free(action->log.text);
        break;
    case ACTION_ALARM:
        json_decref(action->alarm.json);
        break;
    }
    *action = (struct action){0};
}

static void grow_ring(struct actions *actions)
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
        grow_ring(actions);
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
