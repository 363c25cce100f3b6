#include "world/fixer.h"

#include <stdlib.h>

#include "world/world.h"

#define SPOILT_VERSION 9 /* That no check asks for. */

static void answer(struct world *world, struct machine *machine, const char *id)
{
    json_t *outcome = json_object_get(machine->fixer.outcomes, id);
    agent_tell(world, machine,
               (struct message){.type = MESSAGE_FIX_RESULT,
                                .number = (uint64_t)json_integer_value(outcome),
                                .body = json_string(id)});
}

static void note(struct fixer *fixer, const char *id, enum fix_outcome outcome)
{
    if (!fixer->outcomes)
        fixer->outcomes = json_object();
    json_put_int(fixer->outcomes, id, outcome);
}

static void harm_victim(struct world *world, struct machine *machine)
{
    const struct fixer *fixer = &machine->fixer;
    if (fixer->side_effect == BREAKS_VICTIMS_PROBE)
        machine->things[fixer->victim].manner = PROBE_FAILS;
    for (int place = 0; fixer->side_effect == SPOILS_VICTIM && place < PLACE_COUNT; place++)
        machine_install(world, machine, fixer->victim, place, SPOILT_VERSION);
}

/* Returns false if it could not. */
static bool take_effect(struct world *world, struct machine *machine)
{
    const struct fixer *fixer = &machine->fixer;
    json_t *input = json_object_get(fixer->running, "input");
    if (fixer->subject == CERTIFICATE)
        return certificate_renew(world, machine, json_get_text(fixer->running, "id"));
    if (!subject_fix_only_prepares(input))
        machine_install(world, machine, fixer->subject, subject_fix_place(input),
                        subject_fix_version(input));
    if (fixer->subject != fixer->victim)
        harm_victim(world, machine);
    return true;
}

static void end(struct world *world, struct machine *machine, enum fix_outcome outcome, bool worked)
{
    struct fixer *fixer = &machine->fixer;
    const char *id = json_get_text(fixer->running, "id");
    world_trace(world, "%s: its fix of %s ends", machine->title, subject_names[fixer->subject]);
    if (worked && !take_effect(world, machine) && outcome == FIX_DONE)
        outcome = FIX_FAILED;
    fixer->ended_ms = world->now_ms;
    note(fixer, id, outcome);
    if (outcome != FIX_INTERRUPTED)
        answer(world, machine, id);
    timers_cancel(&world->events, &fixer->timer);
    json_set_ref(&fixer->running, NULL);
}

static void on_timer(void *world, struct timer *timer)
{
    struct machine *machine = CONTAINER_OF(timer, struct machine, fixer.timer);
    enum fix_manner manner = machine->fixer.manner;
    end(world, machine, manner == FIX_FAILS || manner == FIX_HANGS ? FIX_FAILED : FIX_DONE,
        manner == FIX_WORKS);
}

static void start(struct world *world, struct machine *machine, const struct message *message)
{
    struct fixer *fixer = &machine->fixer;
    int64_t timeout_ms = json_get_int(message->body, "timeout_ms", 0);
    world_trace(world, "%s: starts a fix of %s", machine->title, subject_names[message->subject]);
    json_set_ref(&fixer->running, message->body);
    fixer->subject = message->subject;
    fixer->starts++;
    fixer->started_ms = world->now_ms;
    fixer->timer.fire = on_timer;
    world_schedule(world, &fixer->timer,
                   fixer->manner == FIX_HANGS ? timeout_ms : min_ms(fixer->takes_ms, timeout_ms));
}

void fixer_take(struct world *world, struct machine *machine, const struct message *message)
{
    struct fixer *fixer = &machine->fixer;
    const char *id = json_get_text(message->body, "id");
    bool known = json_object_get(fixer->outcomes, id) != NULL;
    if (text_equal(id, json_get_text(fixer->running, "id")))
        return; /* It is answered when it ends. */
    if (!known && message->type == MESSAGE_FIX && !fixer->running) {
        start(world, machine, message);
        return;
    }
    if (!known)
        note(fixer, id, FIX_NOT_STARTED);
    answer(world, machine, id);
}

void fixer_interrupt(struct world *world, struct machine *machine)
{
    if (machine->fixer.running)
        end(world, machine, FIX_INTERRUPTED, world_chance(world, 50));
}

void fixer_fini(struct fixer *fixer)
{
    json_decref(fixer->outcomes);
    json_decref(fixer->running);
}
