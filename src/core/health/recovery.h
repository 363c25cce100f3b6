/* A group's `on_failure` command, run on the controller for a host that has failed: at most once
 * for each failure, never on doubtful evidence, and never for many hosts in a rush. */
#ifndef CORE_HEALTH_RECOVERY_H
#define CORE_HEALTH_RECOVERY_H
#include "core/model/fleet.h"

/* The least time between two commands for one host. It lets the host boot, and prevents a loop of
 * resets. */
#define RECOVERY_HOST_GAP_MS (30 * MINUTE_MS)

/* Start the command if the host needs it, or arrange to look again. */
void recovery_consider(struct core *core, struct host *host);

/* The subcloud has been assessed. If that ends a doubt, its waiting hosts are considered again. */
void recovery_follow_subcloud(struct core *core, struct subcloud *subcloud);

/* The host's health record has been stored, and with it any intent to recover it. */
void recovery_note_saved(struct core *core, struct host *host);

/* Record how a command ended. `problem` is NULL if it exited 0. */
void recovery_note_end(struct core *core, const char *entity, const char *problem);
#endif
