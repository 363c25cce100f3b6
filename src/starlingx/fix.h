/* What the files of a fix share. A whole fix is one VIM strategy, with some preparation before it.
 * Each round starts from the top and asks, so a lost reply or a reboot costs only that round. */
#ifndef STARLINGX_FIX_H
#define STARLINGX_FIX_H
#include "starlingx/errand.h"

/* Whose the subcloud's strategy is, if it has one. VIM does not say. */
enum claim {
    CLAIM_NONE,    /* Someone else's: we have made none. */
    CLAIM_RESUMED, /* Ours if it has our settings: the controller has restarted. */
    CLAIM_SENT,    /* The same: we asked for one, and got no reply. */
    CLAIM_OURS,    /* Ours if it has our UUID. */
};

struct stx_fix {
    json_t *order;        /* The action's body. */
    bool abort;           /* Its rollout was aborted: change nothing more, and call it off. */
    const char *strategy; /* VIM's name for the type. */
    json_t *settings;     /* The keys that this type adds to a new strategy. */
    errand_step *prepare; /* Ends with strategy_create(), fix_wait() or fix_end(). */
    char *last_write;     /* For preparation: the last one that the subcloud accepted. */
    unsigned waits;       /* The same: how often it has waited for the hosts. */

    /* The rest is for fix.c and strategy.c. */
    enum claim claim;
    char *uuid;
    bool succeeded; /* The strategy has; only its deletion is left. */
    bool ended;
    enum fix_outcome outcome;
    struct error error; /* Why it failed, or how an abort left the subcloud. */
    char *progress;
    uint64_t idle_rounds, failed_rounds;
    int64_t deadline_ms;
};

/* The first step of a round, for each kind. It fills in `strategy`, `settings` and `prepare`, and
 * goes on with strategy_drive(). */
errand_step fix_patches, fix_kubernetes, fix_kube_rootca;

/* Instead of fix_patches(), when the order says `finalize`. It needs no strategy. */
errand_step fix_close_deployment;

errand_step strategy_drive, strategy_create;

/* End the round. `progress` says what the next one waits for; the same again slows them down. */
void fix_wait(struct errand *errand, const char *progress);

/* End the round and the fix. */
void fix_end(struct errand *errand, enum fix_outcome outcome);
void fix_fail(struct errand *errand, const char *format, ...) PRINTF_LIKE(2, 3);
#endif
