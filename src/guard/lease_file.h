/* The lease under which a step is on trial, as it lies in the agent's state folder. The agent, the
 * worker that runs a fix, and the guard all change it, each under its lock. So of `kept` and
 * `undoing`, whichever is recorded first stands. Every function here may block.
 *
 * A guard of one release reads what an agent of the next has written, so the format only grows. */
#ifndef GUARD_LEASE_FILE_H
#define GUARD_LEASE_FILE_H
#include "base/json.h"

enum trial_state {
    TRIAL_NONE, /* There has been no lease, or the controller's undo has ended it. */
    TRIAL_RUNNING,
    TRIAL_KEPT,
    TRIAL_UNDOING, /* These three are of the guard's undo. */
    TRIAL_UNDONE,
    TRIAL_UNDO_FAILED,
};

struct lease_file {
    enum trial_state state;
    char *step;
    int64_t term_ms;     /* How long it stands from a renewal, a boot or the end of a fix. */
    int64_t deadline_ms; /* On the monotonic clock of the boot `boot_id`. */
    char *boot_id;
    int64_t boots; /* Since the latest fix or renewal. */

    /* The fix that a worker has begun, until somebody has seen its end. Or NULL. */
    char *fix;
    bool fix_is_undo;

    /* For the guard's undo. */
    json_t *host;  /* The members of a worker's request that describe the host. */
    json_t *after; /* An argv, or NULL. */
    int64_t undo_timeout_ms;
    int64_t undo_tries;
    bool after_has_begun;
    char *error;

    /* The module's own. */
    struct {
        const char *folder;
        int fd;
        int64_t serial;
        int spare_slot;
    } file;
};

/* Make the file, and reserve all the room that later saves need. The caller holds the fix lock. */
int lease_file_prepare(const char *state, struct error *err);

/* Lock and read it, or fail with ERROR_NOT_FOUND if there is no file. `state` is borrowed. After a
 * success, call lease_file_close(), which also frees the members. */
int lease_file_open(struct lease_file *lease, const char *state, struct error *err);
void lease_file_close(struct lease_file *lease);

/* A durable save survives a power cut. The other kind spares the wait for the disk, for what means
 * nothing after a boot, such as the deadline. A save that fails leaves the lease as it was. */
int lease_file_save(struct lease_file *lease, bool durable, struct error *err);

/* Whether it still needs a guard. */
bool trial_is_unsettled(enum trial_state state);

/* Whether the guard has begun to undo the step, whatever has come of that. */
bool trial_was_lost(enum trial_state state);

/* Let a whole term run from now. */
void lease_file_restart(struct lease_file *lease);

/* Identifies the present boot of the host at `root`, to be freed; NULL if that cannot be read. */
char *lease_file_read_boot_id(const char *root);

/* A guard holds this mark for as long as it lives, or until it closes the returned descriptor. */
int lease_file_mark_guarded(const char *state, struct error *err);
bool lease_file_is_guarded(const char *state);
#endif
