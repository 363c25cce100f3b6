#include "world/copies.h"

#include <stdlib.h>

#include "world/world.h"

struct saved_step *copies_find(const struct machine *machine, const char *id)
{
    return id ? index_find(&machine->saved_steps, id) : NULL;
}

struct saved_step *copies_open(struct machine *machine, const char *id)
{
    struct saved_step *step = copies_find(machine, id);
    if (!step && id) {
        step = NEW(struct saved_step);
        step->id = xstrdup(id);
        index_add(&machine->saved_steps, step);
    }
    return step;
}

void copies_note(const struct machine *machine, struct saved_step *step, enum subject subject,
                 int place)
{
    int version = machine->things[subject].versions[place];
    if (!step->versions[subject][place].before)
        step->versions[subject][place].before = version;
    step->versions[subject][place].after = version;
}

bool copies_await_undo(const struct saved_step *step)
{
    for (enum subject subject = 0; step && !step->undone && subject < SUBJECT_COUNT; subject++) {
        if (step->versions[subject][0].before || step->versions[subject][1].before)
            return true;
    }
    return false;
}

bool copies_were_overtaken(const struct machine *machine, const struct saved_step *step)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        for (int place = 0; place < PLACE_COUNT; place++) {
            int after = step->versions[subject][place].after;
            if (after && after != machine->things[subject].versions[place])
                return true;
        }
    }
    return false;
}

static bool has_changed_since(const struct machine *machine, const struct saved_step *step)
{
    for (enum subject subject = MOTD; subject <= OPENSSL; subject++) {
        for (int place = 0; place < PLACE_COUNT; place++) {
            int before = step->versions[subject][place].before;
            int version = machine->things[subject].versions[place];
            if (before && version != before && version != step->versions[subject][place].after)
                return true;
        }
    }
    return false;
}

enum undo_outcome copies_restore(struct world *world, struct machine *machine, const char *id)
{
    struct saved_step *step = copies_find(machine, id);
    if (step && step->undone)
        return UNDO_DONE;
    if (!step || step->incomplete || has_changed_since(machine, step)) {
        world_trace(world, "%s: refuses to undo", machine->title);
        coverage_note(world, SEEN_UNDO_REFUSED);
        return UNDO_REFUSED;
    }
    if (machine->fixer.undo_fails)
        return UNDO_FAILED;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        for (int place = 0; place < PLACE_COUNT; place++) {
            if (step->versions[subject][place].before)
                machine_install(world, machine, subject, place,
                                step->versions[subject][place].before);
        }
    }
    step->undone = true;
    return step->rebooted ? UNDO_DONE_BUT_FOR_REBOOT : UNDO_DONE;
}

void copies_expire(struct world *world, struct machine *machine)
{
    world_trace(world, "%s: its saved copies expire", machine->title);
    INDEX_FOREACH(struct saved_step, step, &machine->saved_steps)
        step->incomplete |= step != machine->lease.step || !lease_is_unsettled(&machine->lease);
}

void copies_free(struct machine *machine)
{
    INDEX_FOREACH(struct saved_step, step, &machine->saved_steps) {
        free(step->id);
        free(step);
    }
    index_fini(&machine->saved_steps);
}
