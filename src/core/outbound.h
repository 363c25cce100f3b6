/* How the work that the controller does itself has ended: probes with no agent, polls and fixes
 * of polled subclouds, and recovery commands. A report about a request that the core has given
 * up is ignored. */
#ifndef CORE_OUTBOUND_H
#define CORE_OUTBOUND_H
#include "core/model/fleet.h"
#include "core/record/message.h"

#define RECOVERY_TIMEOUT_MS MINUTE_MS /* After that, the adapter kills the command. */

/* The answer to ACTION_OUTBOUND_PROBE. */
void outbound_probe_result(struct core *core, const char *subcloud,
                           const struct probe_result *result, struct instant now);

/* Such a probe may have to wait its turn. That is no fault of the target, so it has no deadline
 * while it is queued, and a whole one from its start. Returns whether it is still wanted. */
bool outbound_probe_reached_stage(struct core *core, const char *subcloud, const char *check,
                                  uint64_t request, enum probe_stage stage, struct instant now);

/* The answer to ACTION_POLL: any facts mean that it is online. `check` is not read. */
void poll_answered(struct core *core, const char *name, const struct probe_result *result,
                   struct instant now);

/* As outbound_probe_reached_stage(). */
bool poll_reached_stage(struct core *core, const char *name, uint64_t request,
                        enum probe_stage stage, struct instant now);

/* An adapter asks before each login, whatever it is for. Fails with ERROR_DENIED while a rejected
 * password may not be tried. */
int poll_check_login(struct core *core, const char *name, struct instant now, struct error *err);

/* An adapter reports each rejected login at once, and gets the error to pass on. The subcloud goes
 * offline. */
void poll_denied(struct core *core, const char *name, struct instant now, struct error *err);

/* A new object with what is needed to log in to a polled subcloud: its spec's keys, its `name`, and
 * the texts `secret` (of its credentials) and, if it has an issuer, `issuer_secret`. */
json_t *poll_login_details(const struct core *core, const struct subcloud *subcloud,
                           struct error *err);

/* The answer to ACTION_POLLED_FIX. */
void polled_fix_result(struct core *core, const char *subcloud, const struct fix_result *result,
                       struct instant now);

/* How far that fix has come. It is only shown, and never stored. */
void polled_fix_progress(struct core *core, const char *subcloud, const char *fix_id,
                         const char *progress);

/* The outcome of ACTION_RECOVER. `problem` is NULL if the command exited 0; readers see it. */
void recovery_finished(struct core *core, const char *entity, const char *problem,
                       struct instant now);
#endif
