/* Which of a host's files `muster diff` compares, and what it says of each check. diffs.c takes a
 * request through these functions, in their order here. */
#ifndef API_RESOURCES_HOST_DIFF_H
#define API_RESOURCES_HOST_DIFF_H
#include "core/fleet.h"
#include "sys/file_store.h"

/* `names` lists the checks. If it is NULL or empty, they are all `file` and `directory` checks that
 * are not in sync. The result keeps no pointer into the core. */
struct host_diff *host_diff_new(const struct core *core, const struct host *host,
                                const json_t *names, struct error *err);
void host_diff_free(struct host_diff *diff);

/* What to ask the agent for (probes/content/probe.h), borrowed. If it is NULL there is nothing to
 * fetch, and the reply is ready. */
json_t *host_diff_probe_input(const struct host_diff *diff);

/* Once the agent has answered: fail if one of the checks has changed meanwhile, since its file may
 * now hold a secret. */
int host_diff_confirm(const struct host_diff *diff, const struct host *host, struct error *err);

/* Compare the agent's answer, which may hold anything, with what is desired. For the pool. */
void host_diff_compare(struct host_diff *diff, const json_t *answer, struct file_store *files);

/* A new reference to {subcloud, host, checks: [{check, status, reason, diffs}], checks_total}. */
json_t *host_diff_reply(const struct host_diff *diff);
#endif
