#include "polled.h"

#include <stdlib.h>

#include "rules.h"
#include "trials.h"

#define ANSWER_MAX_MS 300
#define FIX_MAX_MS (10 * SECOND_MS)

struct polled_site *polled_build(struct world *world)
{
    struct polled_site *site = NEW(struct polled_site);
    *site = (struct polled_site){.name = xasprintf("p%03zu", world->polled.count + 1),
                                 .version = 1,
                                 .outcomes = json_object()};
    index_add(&world->polled, site);

    struct batch batch = {0};
    batch_put(&batch, json_pack("{ss}", "value", "password"), "secret/%s", site->name);
    batch_put(&batch,
              json_pack("{ss ss ss}", "access", "starlingx", "address", "192.0.2.3", "credentials",
                        site->name),
              SUBCLOUD_KEY, site->name);
    store_write(world, &batch);
    batch_fini(&batch);
    return site;
}

void polled_free(struct world *world)
{
    INDEX_FOREACH(struct polled_site, site, &world->polled) {
        json_decref(site->outcomes);
        json_decref(site->running);
        free(site->name);
        free(site);
    }
    index_fini(&world->polled);
}

void polled_set_down(struct world *world, struct polled_site *site, bool down)
{
    if (down == site->down)
        return;
    world_trace(world, "%s: is %s", site->name, down ? "down" : "up");
    site->down = down;
    site->changed_ms = world->now_ms;
}

/* Takes over `body`. `number` is the request, or a fix's outcome. */
static void answer(struct world *world, struct polled_site *site, enum action_type to,
                   uint64_t number, json_t *body)
{
    struct message message = {
        .type = MESSAGE_POLLED,
        .number = number,
        .body = body,
        .polled = {site, to, to == ACTION_FIX ? site->asker : world->controller.runs}};
    if (site->down)
        json_decref(body);
    else
        network_send_later(world, message, world_between(world, 1, ANSWER_MAX_MS));
}

static int version_in(json_t *object)
{
    return (int)strtol(json_get_text_or(object, "version", "0"), NULL, 10);
}

static void tell_outcome(struct world *world, struct polled_site *site, const char *id)
{
    answer(world, site, ACTION_FIX, (uint64_t)json_get_int(site->outcomes, id, FIX_NOT_STARTED),
           json_string(id));
}

static void end_fix(void *world, struct timer *timer)
{
    struct polled_site *site = CONTAINER_OF(timer, struct polled_site, timer);
    const char *id = json_get_text(site->running, "id");
    world_trace(world, "%s: its fix ends", site->name);
    if (site->manner == FIX_WORKS)
        site->version = version_in(json_object_get(site->running, "spec"));
    json_put_int(site->outcomes, id, site->manner == FIX_FAILS ? FIX_FAILED : FIX_DONE);
    if (site->manner != FIX_HANGS)
        tell_outcome(world, site, id);
    json_hold(&site->running, NULL);
}

static void take_fix(struct world *world, struct polled_site *site, const struct action *action)
{
    const char *id = json_get_text(action->body, "id");
    site->asker = world->controller.runs;
    if (action->type == ACTION_FIX) {
        REQUIRE(world, site->seen_version, "rule 4: %s is fixed without an audit", site->name);
        rules_check_step(world, action->body);
    }
    if (action->type == ACTION_FIX && !site->running && !site->down) {
        world_trace(world, "%s: starts a fix", site->name);
        json_hold(&site->running, action->body);
        site->starts++;
        site->timer.fire = end_fix;
        world_schedule(world, &site->timer, world_between(world, 1, FIX_MAX_MS));
    } else if (!text_equal(id, json_get_text(site->running, "id"))) {
        tell_outcome(world, site, id);
    }
}

void polled_carry_out(struct world *world, const struct action *action)
{
    struct polled_site *site = index_find(&world->polled, action->text);
    if (action->type == ACTION_FIX || action->type == ACTION_ASK_FIX)
        take_fix(world, site, action);
    else
        answer(world, site, action->type, action->probe.request,
               json_pack("{so}", "version", json_sprintf("%d", site->version)));
}

void polled_take_answer(struct world *world, const struct message *message)
{
    struct core *core = world->controller.core;
    struct polled_site *site = message->polled.site;
    struct probe_result result = {
        .check = subject_names[RELEASE], .request = message->number, .facts = message->body};
    if (message->polled.run != world->controller.runs)
        return; /* The adapter that asked is gone. */
    if (message->polled.action == ACTION_POLL) {
        site->answered_ms = world->now_ms;
        json_hold(&world->controller.alarms_before,
                  NULL); /* It may come before the start is over. */
        poll_answered(core, site->name, &result, world_now(world));
    } else if (message->polled.action == ACTION_PROBE) {
        const struct subcloud *subcloud = index_find(&core->fleet.subclouds, site->name);
        const struct audit *audit = index_find(&subcloud->audits, result.check);
        if (audit && audit->pending.request == result.request)
            site->seen_version = version_in(message->body);
        audit_polled(core, site->name, &result, world_now(world));
    } else {
        struct fix_result ended = {.id = json_string_value(message->body),
                                   .outcome = (enum fix_outcome)message->number};
        trials_note_result(world, &ended);
        rollouts_site_result(core, site->name, &ended, world_now(world));
    }
}
