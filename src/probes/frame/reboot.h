/* Rebooting as the last act of a fix or an undo, which is then done only when the boot id is new.
 */
#ifndef PROBES_FRAME_REBOOT_H
#define PROBES_FRAME_REBOOT_H
#include "probes/frame/probe.h"

/* Fail unless this agent can reboot its host, and tell afterwards that it has. */
int reboot_check(const struct fix_context *context, struct error *err);

/* Note the reboot in the saved step, and do it. On a real host this returns only if it fails, and
 * reboot_resume() takes over after the boot. */
int reboot_and_wait(struct fix_context *context, struct error *err);

/* Resume the wait of a fix whose end nobody saw. Returns 0 if it had asked for no reboot, 1 once
 * the boot id is new, and -1 if that fix's deadline comes first. */
int reboot_resume(const struct probe_context *context, struct error *err);

/* The rest are for an undo, which keeps its own record of the reboot. */

/* Whether the step that is being undone asked for a reboot, and the host has had one since. */
bool reboot_was_part_of_step(const struct fix_context *context);
int reboot_undo_check(struct fix_context *context, json_t *entry, struct error *err);

int reboot_request(struct fix_context *context, struct error *err);
int reboot_await(const struct root *root, const char *old_boot_id, int64_t deadline_ms,
                 struct error *err);
#endif
