/* A copy of muster-worker in the agent's state folder, with the loader and every library that it
 * needs. The guard runs from it, because a step may replace Muster itself, or a library below it,
 * with one that does not start. */
#ifndef GUARD_SAVED_WORKER_H
#define GUARD_SAVED_WORKER_H
#include "base/error.h"

struct saved_worker {
    char *loader, *program;
};

/* The first words of an argv that runs it. muster-guard.service has the same. */
#define SAVED_WORKER_ARGV(saved) (saved)->loader, "--library-path", "$ORIGIN", (saved)->program

void saved_worker_init(struct saved_worker *saved, const char *state);
void saved_worker_fini(struct saved_worker *saved);

/* Whether the calling process was started by SAVED_WORKER_ARGV(). */
bool saved_worker_is_this_process(void);

/* Whether there is a whole copy. */
bool saved_worker_exists(const char *state);

/* Whether it is a copy of this program, and nothing that was copied has changed since. */
bool saved_worker_is_current(const char *state, const char *program);

/* Durably replace the copy with one of the calling process, whose path is `program`. Never call it
 * while a lease is unsettled: there is no copy for a moment, and the program may be on trial. */
int saved_worker_make(const char *state, const char *program, struct error *err);

/* Have the next lease make a new copy. */
void saved_worker_discard(const char *state);

/* The same, and give its room back. Never call it while a lease is unsettled. */
void saved_worker_remove(const char *state);
#endif
