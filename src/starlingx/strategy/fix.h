/* The state of a fix on a polled subcloud, and the ways to end one of its rounds. A whole fix is a
 * VIM strategy, with some work before and after. Each round starts from the top and asks the
 * subcloud how far it is, so a lost reply or a reboot costs only that round. */
#ifndef STARLINGX_STRATEGY_FIX_H
#define STARLINGX_STRATEGY_FIX_H
#include "starlingx/client/operation.h"

/* Whose the subcloud's strategy is, if it has one. VIM does not say. */
enum claim {
    CLAIM_NONE,    /* This fix has made none, so it is not ours. */
    CLAIM_RESUMED, /* Ours if it has our settings: the controller has restarted. */
    CLAIM_SENT,    /* Ours if it has our settings: we asked for one, and got no reply. */
    CLAIM_OURS,    /* Ours if it has our UUID. */
};

struct stx_fix {
    struct polled_fix_order order;
    bool abort;           /* Its rollout was aborted: change nothing more, and call it off. */
    const char *strategy; /* VIM's name for the type. */
    json_t *settings;     /* The keys that this type adds to a new strategy. */
    char *last_write;     /* The last write that the subcloud accepted, in words. */
    unsigned waits;       /* How often `prepare` has waited for the hosts. */
    char *delivered;      /* For dc-cert: the fingerprint of the intermediate that it has taken. */

    /* The work before the strategy. It ends with strategy_create(), strategy_skip(), fix_wait() or
     * fix_end(). */
    stx_step *prepare;

    /* Optional: the work after the strategy. It runs when the strategy has succeeded, in each round
     * until that is deleted, and so again after a restart: it must look before it writes, and
     * cannot count on `prepare`. Ends with strategy_finish(), strategy_repeat(), fix_wait() or
     * fix_end(). */
    stx_step *follow_up;

    /* The rest is for this room and for rounds.c. */
    enum claim claim;
    bool has_settings;          /* The rollout's options have been fitted to the subcloud. */
    bool may_have_changed;      /* A write may have changed the subcloud for good. */
    bool strategy_is_gone;      /* VIM deletes by type, so a deletion would now hit another's. */
    bool follow_up_was_stopped; /* An abort has stopped a write of `follow_up`. */
    const char *overdue;        /* Once time is up: what becomes of the strategy, in words. */
    char *uuid;
    stx_step *once_gone; /* What follows when our strategy, which is over, has been deleted. */
    bool ended;
    enum fix_outcome outcome;
    struct error error; /* Why it failed, or how an abort left the subcloud. */
    char *progress;
    int percent; /* As VIM gave it in this round, or 0. Kept apart, so it speeds up no round. */
    uint64_t idle_rounds, failed_rounds;
    int64_t deadline_ms;
};

#define NO_STRATEGY "no strategy was running" /* For fix_call_off(). */

/* Instead of strategy_drive(), for a fix that is all preparation and leaves VIM alone. */
stx_step fix_without_strategy;

/* End the round. `progress` says what the next one waits for; the same text again lengthens the
 * pause. */
void fix_wait(struct stx_op *op, const char *progress);

/* End the round and the fix. */
void fix_end(struct stx_op *op, enum fix_outcome outcome);
void fix_fail(struct stx_op *op, const char *format, ...) PRINTF_LIKE(2, 3);

/* End the fix as aborted, when no host is being updated. The message adds what was done before. */
void fix_call_off(struct stx_op *op, const char *how_far);
#endif
