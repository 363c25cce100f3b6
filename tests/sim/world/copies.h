/* What a machine has saved of each step, and its undo, after src/probes/undo.c. The file and the
 * package are put back from copies, unless someone has changed them since. The commands have an
 * `undo` of their own, which looks at nothing. */
#ifndef SIM_COPIES_H
#define SIM_COPIES_H
#include "base/index.h"
#include "world/subject.h"

struct machine;
struct world;

/* In machine.saved_steps. */
struct saved_step {
    char *id;
    struct {
        int before, after; /* 0 unless a fix of the step has touched it. */
    } versions[SUBJECT_COUNT][PLACE_COUNT];
    bool incomplete; /* Something could not be saved, or has expired. */
    bool rebooted;

    /* For the rules. */
    bool leased, kept, undone;
};

enum undo_outcome { UNDO_DONE, UNDO_DONE_BUT_FOR_REBOOT, UNDO_REFUSED, UNDO_FAILED };

/* Accepts NULL for the id. */
struct saved_step *copies_find(const struct machine *machine, const char *id);

/* The same, but it is made if it is missing. */
struct saved_step *copies_open(struct machine *machine, const char *id);

/* Call before a fix touches the thing, and again once it has. */
void copies_note(const struct machine *machine, struct saved_step *step, enum subject subject,
                 int place);

/* Whether something that the step has installed is no longer there. */
bool copies_were_overtaken(const struct machine *machine, const struct saved_step *step);

/* Whether the step has installed something, and has not been undone. Accepts NULL. */
bool copies_await_undo(const struct saved_step *step);

enum undo_outcome copies_restore(struct world *world, struct machine *machine, const char *id);

/* Lose the copies of every step that is not on trial. */
void copies_expire(struct world *world, struct machine *machine);

void copies_free(struct machine *machine);
#endif
