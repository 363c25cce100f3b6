/* The agent's side of fixing: one fix at a time and each at most once, whatever becomes of the link
 * or of the agent. A fix is admitted by the lease, fetches its files, is noted in the history, runs
 * in the worker, has its outcome noted, and is answered. Never blocks. */
#ifndef AGENT_FIXER_H
#define AGENT_FIXER_H
#include "agent/fetcher.h"
#include "agent/lease_keeper.h"
#include "link/wire/fix.h"
#include "probes/saved/expiry.h"

/* The strings are borrowed for the fixer's lifetime; the callbacks borrow their arguments. */
struct fixer_config {
    struct event_base *loop;
    struct pool *disk; /* Of one thread. */
    const char *state;
    const char *root; /* Absolute. */
    const char *subcloud;
    const char *host;
    bool read_only;
    const char *reboot_command; /* Or NULL. */
    const char *agent;          /* The path of this program, or NULL. */
    const char *worker;         /* Its path, or NULL for the one installed with this program. */
    const struct saved_limits *saved_limits; /* Or NULL for the defaults. */

    void (*answered)(void *context, const struct fix_answer *answer);
    void (*fetch)(void *context, const struct fetch_request *request);
    void (*sign)(void *context, const char *fix_id, const char *csr);
    void *context;
    struct lease_keeper_link lease_link;
};

struct fixer *fixer_new(const struct fixer_config *config, struct error *err);

/* Stop, then free the pool, then free the fixer. A fix that is running goes on to its end, and the
 * next fixer calls it interrupted. Both accept NULL. */
void fixer_stop(struct fixer *fixer);
void fixer_free(struct fixer *fixer);

/* A request or a question is answered when the fix is over, which may be at once. A known id is
 * never run again. */
void fixer_run(struct fixer *fixer, const struct fix_request *request);
void fixer_ask(struct fixer *fixer, const char *id);

/* What came of `sign`: an object with "certificate" or "error". */
void fixer_take_signed(struct fixer *fixer, const char *id, const json_t *answer);

/* There is a new link, on which to repeat an unanswered `fetch` or `sign`. */
void fixer_ask_again(struct fixer *fixer);

/* Where to report what comes of `fetch`. */
struct fetcher *fixer_fetcher(const struct fixer *fixer);

struct lease_keeper *fixer_lease_keeper(const struct fixer *fixer);

/* Write the history of fixes again if the state folder has lost it. */
void fixer_restore_history(struct fixer *fixer);
#endif
