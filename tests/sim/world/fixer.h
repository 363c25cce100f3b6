/* The fake agent's fixes: one at a time, each id at most once, with notes that outlive it. */
#ifndef SIM_FIXER_H
#define SIM_FIXER_H
#include "world/network.h"

enum fix_manner { FIX_WORKS, FIX_FAILS, FIX_CHANGES_NOTHING, FIX_HANGS };

/* What every fix on a machine does, besides, to another of its things. */
enum side_effect { HARMS_NOTHING, SPOILS_VICTIM, BREAKS_VICTIMS_PROBE };

struct fixer {
    enum fix_manner manner;
    int64_t takes_ms;
    enum side_effect side_effect;
    enum subject victim;

    json_t *outcomes; /* By id. */
    json_t *running;  /* The fix that it was sent, or NULL. */
    enum subject subject;
    struct timer timer;

    size_t starts;
    int64_t started_ms, ended_ms; /* Of the latest. */
};

/* A MESSAGE_FIX or MESSAGE_ASK_FIX. */
void fixer_take(struct world *world, struct machine *machine, const struct message *message);

/* The agent dies. A fix that was running may or may not have had its effect. */
void fixer_interrupt(struct world *world, struct machine *machine);

void fixer_fini(struct fixer *fixer);
#endif
