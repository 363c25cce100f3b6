/* Subclouds with `access: starlingx`, reached through their own APIs. Each poll, probe and round of
 * a fix is a probe_run (probes/net/probe_run.h), which the caller starts when it has files to
 * spare.
 *
 * The facts of a poll, which become the subcloud's poll.details:
 *   software_version   such as "24.09"
 *   alarms             {critical, major, minor, warnings, status}
 * Where one could not be read, `software_version_error` or `alarms_error` stands in its place. */
#ifndef STARLINGX_STX_H
#define STARLINGX_STX_H
#include "core/core.h"
#include "probes/net/probe_run.h"
#include "starlingx/client/caller.h"
#include "sys/file_store.h"

/* The files that one operation keeps open. A round of a fix has one more, for a patch. */
#define STX_RUN_FILES HTTP_CALL_FILES

/* `files` holds the patches. */
struct stx *stx_new(struct event_base *loop, struct core *core, struct file_store *files,
                    struct error *err);

/* Its runs and fixes must have ended or been cancelled. Accepts NULL. */
void stx_free(struct stx *stx);

/* Probe for a check of this kind, or with no kind ask whether the subcloud is alive. */
struct probe_run *stx_start_probe(const struct stx_caller *caller, const char *kind, json_t *input,
                                  int64_t timeout_ms);

/* A fix takes hours, over which the subcloud reboots. So it is a series of short rounds, each of
 * which asks how far it has come and takes the next step. */
NEVER_NULL struct stx_fix *stx_fix_new(const struct polled_fix_order *order);

/* Whether `id` names this very fix, which then learns whether its rollout was aborted. */
bool stx_fix_update(struct stx_fix *fix, const char *id, bool aborted);

struct probe_run *stx_fix_start_round(const struct stx_caller *caller, struct stx_fix *fix);

/* Returns the pause before the next round; or NEVER, with `result` borrowed from the fix. */
int64_t stx_fix_end_round(struct stx_fix *fix, const struct probe_run_outcome *outcome,
                          struct fix_result *result);

const char *stx_fix_id(const struct stx_fix *fix);

/* What its last round found, in words that may quote the subcloud. The caller frees them. */
NEVER_NULL char *stx_fix_progress(const struct stx_fix *fix);

void stx_fix_free(struct stx_fix *fix); /* Accepts NULL. */
#endif
