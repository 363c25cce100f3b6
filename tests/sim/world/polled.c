#include "world/polled.h"

#include <stdlib.h>

#include "rules/rules.h"

#include "core/model/state.h"
#include "core/outbound.h"

#define ANSWER_MAX_MS 300
#define FIX_MAX_MS (10 * SECOND_MS)
#define INTERMEDIATE_LIFE_MS (365 * DAY_MS)

struct polled_site *polled_build(struct world *world)
{
    struct polled_site *site = NEW(struct polled_site);
    *site = (struct polled_site){.name = xasprintf("p%03zu", world->polled.count + 1),
                                 .version = 1,
                                 .intermediate_ends_wall_ms =
                                     world_true_wall_ms(world) + INTERMEDIATE_LIFE_MS - 2 * DAY_MS,
                                 .outcomes = json_object()};
    index_add(&world->polled, site);

    struct batch batch = {0};
    batch_put(&batch, json_pack("{ss}", "value", "password"), "secret/%s", site->name);
    batch_put(&batch,
              json_pack("{ss ss ss ss}", "access", "starlingx", "address", "192.0.2.3",
                        "credentials", site->name, "issuer", "root"),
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

void polled_age_intermediate(struct world *world, struct polled_site *site, int64_t left_ms)
{
    world_trace(world, "%s: its intermediate has %s left", site->name,
                duration_rough(left_ms).text);
    site->intermediate_ends_wall_ms = world_true_wall_ms(world) + left_ms;
}

/* Its leaf and its root never set the date. */
static json_t *chain_facts(const struct polled_site *site)
{
    json_int_t until_ms = site->intermediate_ends_wall_ms;
    json_t *span =
        json_pack("{sI sI ss ss ss}", "from", until_ms - INTERMEDIATE_LIFE_MS, "until", until_ms,
                  "from_by", site->name, "until_by", site->name, "name", site->name);
    return json_pack("{sO s[O] so s{sI}}", "leaf", span, "paths", span, "intermediate", span,
                     "root", "until", until_ms + INTERMEDIATE_LIFE_MS);
}

/* Takes over `body`. `number` is the request, or a fix's outcome. */
static void answer(struct world *world, struct polled_site *site, enum action_type to,
                   uint64_t number, json_t *body)
{
    struct message message = {
        .type = MESSAGE_POLLED,
        .number = number,
        .body = body,
        .polled = {site, to, to == ACTION_POLLED_FIX ? site->asker : world->controller.runs}};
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
    answer(world, site, ACTION_POLLED_FIX,
           (uint64_t)json_get_int(site->outcomes, id, FIX_NOT_STARTED), json_string(id));
}

/* The adapter waits for a handshake, so this fix never claims a success that is none. A subcloud
 * refuses an intermediate that has not begun by its own clock. */
static enum fix_outcome take_intermediate(struct world *world, struct polled_site *site)
{
    int64_t from_wall_ms = json_get_int(site->running, "signed_wall_ms", 0) - DAY_MS;
    if (site->manner != FIX_WORKS || from_wall_ms > world_true_wall_ms(world))
        return FIX_FAILED;
    site->intermediate_ends_wall_ms = from_wall_ms + INTERMEDIATE_LIFE_MS;
    return FIX_DONE;
}

static enum fix_outcome take_release(struct polled_site *site)
{
    if (site->called_off)
        return FIX_ABORTED;
    if (site->manner == FIX_WORKS)
        site->version = version_in(json_object_get(site->running, "spec"));
    return site->manner == FIX_FAILS ? FIX_FAILED : FIX_DONE;
}

static bool is_for_intermediate(const json_t *fix)
{
    return text_equal(json_get_text(fix, "kind"), "dc-cert");
}

static void end_fix(void *world, struct timer *timer)
{
    struct polled_site *site = CONTAINER_OF(timer, struct polled_site, timer);
    const char *id = json_get_text(site->running, "id");
    world_trace(world, "%s: its fix ends", site->name);
    json_put_int(site->outcomes, id,
                 is_for_intermediate(site->running) ? take_intermediate(world, site)
                                                    : take_release(site));
    if (site->manner != FIX_HANGS)
        tell_outcome(world, site, id);
    json_set_ref(&site->running, NULL);
}

static void start_fix(struct world *world, struct polled_site *site, json_t *fix)
{
    world_trace(world, "%s: starts a fix", site->name);
    site->running = json_copy(fix);
    json_put_int(site->running, "signed_wall_ms", world_now(world).wall_ms);
    site->starts++;
    site->called_off = false;
    site->timer.fire = end_fix;
    world_schedule(world, &site->timer,
                   site->takes_ms ? site->takes_ms : world_between(world, 1, FIX_MAX_MS));
}

static void call_off(struct world *world, struct polled_site *site)
{
    if (site->down || site->called_off)
        return;
    world_trace(world, "%s: its fix is called off", site->name);
    site->called_off = true;
    world_schedule(world, &site->timer, world_between(world, 1, FIX_MAX_MS));
}

/* What the adapter would do when it is asked about a fix that it does not start. */
static void follow_fix(struct world *world, struct polled_site *site, const char *id, bool aborted)
{
    site->asker = world->controller.runs;
    if (!text_equal(id, json_get_text(site->running, "id")))
        tell_outcome(world, site, id);
    else if (aborted)
        call_off(world, site);
}

static void take_fix(struct world *world, const struct polled_fix_order *order)
{
    struct polled_site *site = index_find(&world->polled, order->subcloud);
    json_t *fix = json_pack("{ss ss sO? sO}", "id", order->id, "kind", order->kind, "spec",
                            order->spec, "options", order->options);
    site->asker = world->controller.runs;
    if (!order->resumed) {
        REQUIRE(world, is_for_intermediate(fix) ? site->seen_ends_wall_ms : site->seen_version,
                "rule 4: %s is fixed without an audit", site->name);
        rules_check_step(world, fix);
    }
    if (!order->resumed && site->drops_fixes)
        world_trace(world, "%s: never hears of a fix", site->name);
    else if (!order->resumed && !site->running && !site->down)
        start_fix(world, site, fix);
    else
        follow_fix(world, site, order->id, order->aborted);
    json_decref(fix);
}

/* `check` is NULL for a poll. */
static void take_probe(struct world *world, enum action_type type, const char *subcloud,
                       const char *check, uint64_t request)
{
    struct polled_site *site = index_find(&world->polled, subcloud);
    answer(world, site, type, request,
           text_equal(check, subject_names[INTERMEDIATE])
               ? chain_facts(site)
               : json_pack("{so}", "version", json_sprintf("%d", site->version)));
}

void polled_carry_out(struct world *world, const struct action *action)
{
    if (action->type == ACTION_POLLED_FIX)
        take_fix(world, &action->polled_fix);
    else if (action->type == ACTION_POLLED_ABORT)
        follow_fix(world, index_find(&world->polled, action->polled_abort.subcloud),
                   action->polled_abort.id, true);
    else if (action->type == ACTION_POLL)
        take_probe(world, action->type, action->poll.subcloud, NULL, action->poll.request);
    else
        take_probe(world, action->type, action->outbound_probe.subcloud,
                   action->outbound_probe.probe.check, action->outbound_probe.probe.request);
}

void polled_take_answer(struct world *world, const struct message *message)
{
    struct core *core = world->controller.core;
    struct polled_site *site = message->polled.site;
    json_t *intermediate = json_object_get(message->body, "intermediate");
    struct probe_result result = {.check = subject_names[intermediate ? INTERMEDIATE : RELEASE],
                                  .request = message->number,
                                  .facts = message->body};
    if (message->polled.run != world->controller.runs)
        return; /* The adapter that asked is gone. */
    if (message->polled.action == ACTION_POLL) {
        site->answered_ms = world->now_ms;
        json_set_ref(&world->controller.alarms_before,
                     NULL); /* It may come before the start is over. */
        poll_answered(core, site->name, &result, world_now(world));
    } else if (message->polled.action == ACTION_OUTBOUND_PROBE) {
        const struct subcloud *subcloud = index_find(&core->fleet.subclouds, site->name);
        const struct audit *audit = index_find(&subcloud->target.audits, result.check);
        bool awaited = audit && audit->pending.request == result.request;
        if (awaited && intermediate)
            site->seen_ends_wall_ms = json_get_int(intermediate, "until", 0);
        else if (awaited)
            site->seen_version = version_in(message->body);
        outbound_probe_result(core, site->name, &result, world_now(world));
    } else {
        struct fix_result ended = {.id = json_string_value(message->body),
                                   .outcome = (enum fix_outcome)message->number};
        ledger_note_result(world, &ended, NULL);
        polled_fix_result(core, site->name, &ended, world_now(world));
    }
}
