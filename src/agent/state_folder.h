/* The agent's state folder. If it is deleted or damaged, the running agent has the only copy of the
 * host's key, and the next start would lock the host out. This module notices that in time. */
#ifndef AGENT_STATE_FOLDER_H
#define AGENT_STATE_FOLDER_H
#include "base/digest.h"
#include "base/error.h"

struct state_folder {
    const char *path;
    int lock;            /* -1 if there is none. */
    struct digest stamp; /* Of its files' names, sizes and times, at the last look. */
};

/* Make and lock the folder, unless the one at its path is locked by us already. A new folder is
 * synced when the key is written to it, so this waits for the disk only if its parent is gone. */
int state_folder_lock(struct state_folder *folder, struct error *err);
void state_folder_unlock(struct state_folder *folder);

/* Whether any of its files has changed since the last call. It reads none of them. */
bool state_folder_has_changed(struct state_folder *folder);
#endif
