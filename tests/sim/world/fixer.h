/* The fake agent's fixes: one at a time, each id at most once, with notes that outlive it. */
#ifndef SIM_FIXER_H
#define SIM_FIXER_H
#include "world/network.h"

enum fix_manner { FIX_WORKS, FIX_FAILS, FIX_CHANGES_NOTHING, FIX_HANGS };

/* What every fix on a machine does, besides, to another of its things. */
enum side_effect { HARMS_NOTHING, SPOILS_VICTIM, BREAKS_VICTIMS_PROBE };

/* The parts of a step. The hook `before` drains the machine, and `after` ends that. */
enum step_part { PART_BEFORE, PART_AFTER, PART_REBOOT, PART_UNDO, PART_CHECK };
#define PART_COUNT 5

struct fixer {
    enum fix_manner manner; /* Of the fixes of checks. */
    int64_t takes_ms;
    enum side_effect side_effect;
    enum subject victim;
    bool disk_is_full, hooks_fail, undo_fails;

    json_t *outcomes;            /* By id. */
    json_t *untouched, *unsaved; /* The ids of the fixes that have said so. */
    json_t *running;             /* The fix that it was sent, or NULL. */
    enum subject subject;
    bool awaits_boot;
    struct timer timer;

    /* Of the fixes of checks; the times are those of the latest. */
    size_t starts;
    int64_t started_ms, ended_ms;

    struct buf history; /* The `check` of each fix that was started, with spaces between. */
};

/* What a fix, as it is sent, is for. */
enum step_part fix_part(const json_t *fix);

/* The id of the step that a fix belongs to or undoes; or NULL. */
const char *fix_step_id(const json_t *fix);

/* Whether the fix with this id has been started. */
bool fixer_has_run(const struct fixer *fixer, const char *id);

/* A MESSAGE_FIX or MESSAGE_ASK_FIX. */
void fixer_take(struct world *world, struct machine *machine, const struct message *message);

/* The agent dies. A command that was running may or may not have had its effect. An undo or a
 * reboot is finished by fixer_resume(), when the agent next starts. */
void fixer_interrupt(struct world *world, struct machine *machine);
void fixer_resume(struct world *world, struct machine *machine);

void fixer_fini(struct fixer *fixer);
#endif
