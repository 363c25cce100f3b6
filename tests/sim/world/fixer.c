#include "world/fixer.h"

#include <stdio.h>

#include "world/world.h"

/* How long a hook or an undo takes. */
#define OTHER_PART_MIN_MS 150
#define OTHER_PART_MAX_MS SECOND_MS

enum step_part fix_part(const json_t *fix)
{
    static const char *const names[] = {"before", "after", "reboot", "undo", NULL};
    int part = text_find(names, json_get_text_or(fix, "check", ""));
    return part < 0 ? PART_CHECK : (enum step_part)part;
}

const char *fix_step_id(const json_t *fix)
{
    return fix_part(fix) == PART_UNDO ? json_get_text(json_object_get(fix, "input"), "step")
                                      : json_get_text(json_object_get(fix, "step"), "id");
}

bool fixer_has_run(const struct fixer *fixer, const char *id)
{
    return id && (text_equal(id, json_get_text(fixer->running, "id")) ||
                  json_get_int(fixer->outcomes, id, FIX_NOT_STARTED) != FIX_NOT_STARTED);
}

static void answer(struct world *world, struct machine *machine, const char *id)
{
    const struct fixer *fixer = &machine->fixer;
    agent_tell(world, machine,
               (struct message){.type = MESSAGE_FIX_RESULT,
                                .number = (uint64_t)json_get_int(fixer->outcomes, id, 0),
                                .body = json_string(id),
                                .fix_result.untouched = json_get_flag(fixer->untouched, id),
                                .fix_result.unsaved = json_get_flag(fixer->unsaved, id)});
}

static json_t *notes(json_t **slot)
{
    if (!*slot)
        *slot = json_object();
    return *slot;
}

static void end(struct world *world, struct machine *machine, enum fix_outcome outcome)
{
    struct fixer *fixer = &machine->fixer;
    const char *id = json_get_text(fixer->running, "id");
    enum step_part part = fix_part(fixer->running);
    world_trace(world, "%s: its fix of %s ends%s", machine->title,
                json_get_text(fixer->running, "check"), outcome == FIX_DONE ? "" : " badly");
    if (part == PART_CHECK)
        fixer->ended_ms = world->now_ms;
    json_put_int(notes(&fixer->outcomes), id, outcome);
    if (outcome != FIX_INTERRUPTED)
        answer(world, machine, id);
    timers_cancel(&world->events, &fixer->timer);
    json_set_ref(&fixer->running, NULL);
    fixer->awaits_boot = false;
    lease_end_fix(world, machine, part == PART_UNDO);
}

static void end_untouched(struct world *world, struct machine *machine)
{
    struct fixer *fixer = &machine->fixer;
    json_put_flag(notes(&fixer->untouched), json_get_text(fixer->running, "id"), true);
    end(world, machine, FIX_FAILED);
}

static void harm_victim(struct world *world, struct machine *machine)
{
    const struct fixer *fixer = &machine->fixer;
    if (fixer->side_effect == BREAKS_VICTIMS_PROBE)
        machine->things[fixer->victim].manner = PROBE_FAILS;
    for (int place = 0; fixer->side_effect == SPOILS_VICTIM && place < PLACE_COUNT; place++)
        machine_install(world, machine, fixer->victim, place, SPOILT_VERSION);
}

static void install(struct world *world, struct machine *machine, json_t *input)
{
    const struct fixer *fixer = &machine->fixer;
    struct saved_step *saved = copies_find(machine, fix_step_id(fixer->running));
    int place = subject_fix_place(input), version = subject_fix_version(input);
    if (saved)
        copies_note(machine, saved, fixer->subject, place);
    machine_install(world, machine, fixer->subject, place, version);
    if (saved)
        copies_note(machine, saved, fixer->subject, place);
    machine->was_harmed |= flaw_of(world, fixer->subject, version) != FLAW_NONE;
}

/* Of a hook, or of a check's fix. Returns false if it could not. */
static bool take_effect(struct world *world, struct machine *machine)
{
    const struct fixer *fixer = &machine->fixer;
    json_t *input = json_object_get(fixer->running, "input");
    enum step_part part = fix_part(fixer->running);
    if (part != PART_CHECK) {
        if (part == PART_BEFORE)
            snprintf(machine->drained_by.text, sizeof(machine->drained_by.text), "%s",
                     json_get_text_or(fixer->running, "id", ""));
        machine->drained = part == PART_BEFORE || (machine->drained && fixer->hooks_fail);
        return !fixer->hooks_fail;
    }
    if (fixer->subject == CERTIFICATE)
        return certificate_renew(world, machine, json_get_text(fixer->running, "id"));
    if (!subject_fix_only_prepares(input))
        install(world, machine, input);
    if (fixer->subject != fixer->victim)
        harm_victim(world, machine);
    return true;
}

static void reboot(struct world *world, struct machine *machine)
{
    machine->fixer.awaits_boot = true;
    machine_reboot(world, machine);
}

static void run_reboot(struct world *world, struct machine *machine)
{
    const json_t *fix = machine->fixer.running;
    if (json_get_flag(json_object_get(fix, "input"), "if_needed") && !machine->asks_for_reboot) {
        end(world, machine, FIX_DONE);
        return;
    }
    coverage_note(world, SEEN_REBOOT);
    copies_open(machine, fix_step_id(fix))->rebooted = true;
    reboot(world, machine);
}

static void run_undo(struct world *world, struct machine *machine)
{
    enum undo_outcome outcome = copies_restore(world, machine, fix_step_id(machine->fixer.running));
    if (outcome <= UNDO_DONE_BUT_FOR_REBOOT)
        coverage_note(world, SEEN_CONTROLLERS_UNDO);
    if (outcome == UNDO_DONE_BUT_FOR_REBOOT)
        reboot(world, machine);
    else if (outcome == UNDO_REFUSED)
        end_untouched(world, machine);
    else
        end(world, machine, outcome == UNDO_DONE ? FIX_DONE : FIX_FAILED);
}

static void on_timer(void *world, struct timer *timer)
{
    struct machine *machine = CONTAINER_OF(timer, struct machine, fixer.timer);
    enum step_part part = fix_part(machine->fixer.running);
    enum fix_manner manner = part == PART_CHECK ? machine->fixer.manner : FIX_WORKS;
    if (part == PART_REBOOT)
        run_reboot(world, machine);
    else if (part == PART_UNDO)
        run_undo(world, machine);
    else if (manner == FIX_WORKS)
        end(world, machine, take_effect(world, machine) ? FIX_DONE : FIX_FAILED);
    else
        end(world, machine, manner == FIX_CHANGES_NOTHING ? FIX_DONE : FIX_FAILED);
}

/* Returns false if the fix needs copies, and cannot have them. */
static bool secure_copies(struct machine *machine, const json_t *step)
{
    struct fixer *fixer = &machine->fixer;
    bool is_command = text_equal(json_get_text(fixer->running, "kind"), "command");
    bool falls_short = fixer->disk_is_full || (is_command && !json_object_get(step, "undo") &&
                                               !json_get_flag(step, "hook"));
    if (falls_short && json_object_get(step, "lease_ms"))
        return false;
    copies_open(machine, json_get_text(step, "id"))->incomplete |= falls_short;
    if (falls_short)
        json_put_flag(notes(&fixer->unsaved), json_get_text(fixer->running, "id"), true);
    return true;
}

static int64_t draw_length_ms(struct world *world, const struct fixer *fixer)
{
    int64_t timeout_ms = json_get_int(fixer->running, "timeout_ms", 0);
    if (fix_part(fixer->running) != PART_CHECK)
        return world_between(world, OTHER_PART_MIN_MS, OTHER_PART_MAX_MS);
    return fixer->manner == FIX_HANGS ? timeout_ms : min_ms(fixer->takes_ms, timeout_ms);
}

static void start(struct world *world, struct machine *machine, const struct message *message)
{
    struct fixer *fixer = &machine->fixer;
    const char *check = json_get_text(message->body, "check");
    const json_t *step = json_object_get(message->body, "step");
    world_trace(world, "%s: starts a fix of %s", machine->title, check);
    json_set_ref(&fixer->running, message->body);
    if (step && !secure_copies(machine, step)) {
        coverage_note(world, SEEN_COPIES_NOT_SECURED);
        end_untouched(world, machine);
        return;
    }
    lease_begin_fix(world, machine, step);
    buf_printf(&fixer->history, "%s%s", fixer->history.length ? " " : "", check);
    fixer->subject = message->subject;
    if (fix_part(fixer->running) == PART_CHECK) {
        fixer->starts++;
        fixer->started_ms = world->now_ms;
    }
    fixer->timer.fire = on_timer;
    world_schedule(world, &fixer->timer, draw_length_ms(world, fixer));
}

void fixer_take(struct world *world, struct machine *machine, const struct message *message)
{
    struct fixer *fixer = &machine->fixer;
    const char *id = json_get_text(message->body, "id");
    bool known = json_object_get(fixer->outcomes, id) != NULL;
    if (text_equal(id, json_get_text(fixer->running, "id")))
        return; /* It is answered when it ends. */
    if (!known && message->type == MESSAGE_FIX && !fixer->running &&
        lease_admits(world, machine, fix_step_id(message->body))) {
        start(world, machine, message);
        return;
    }
    if (!known)
        json_put_int(notes(&fixer->outcomes), id, FIX_NOT_STARTED);
    answer(world, machine, id);
}

void fixer_interrupt(struct world *world, struct machine *machine)
{
    struct fixer *fixer = &machine->fixer;
    timers_cancel(&world->events, &fixer->timer);
    if (!fixer->running || fixer->awaits_boot || fix_part(fixer->running) == PART_UNDO)
        return;
    if (fix_part(fixer->running) != PART_REBOOT && world_chance(world, 50))
        take_effect(world, machine);
    end(world, machine, FIX_INTERRUPTED);
}

void fixer_resume(struct world *world, struct machine *machine)
{
    struct fixer *fixer = &machine->fixer;
    if (fixer->awaits_boot)
        end(world, machine, FIX_DONE);
    else if (fixer->running)
        world_schedule(world, &fixer->timer, draw_length_ms(world, fixer));
}

void fixer_fini(struct fixer *fixer)
{
    json_decref(fixer->outcomes);
    json_decref(fixer->untouched);
    json_decref(fixer->unsaved);
    json_decref(fixer->running);
    buf_fini(&fixer->history);
}
