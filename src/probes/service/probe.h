/* The parts of the `service` probe and fixer. `input` is as checks/service.c describes it.
 *
 * Times here are on the boot clock, which is the one that process start times use and which no
 * administrator can step. */
#ifndef PROBES_SERVICE_PROBE_H
#define PROBES_SERVICE_PROBE_H
#include "probes/frame/probe.h"

/* With the boot id, this tells one run of a service from every other. */
struct service_run {
    int64_t pid;        /* 0 for a unit that is active without a main process. */
    int64_t started_ms; /* Rounded down to a clock tick. */
};

/* What a real systemd says of a unit; all zero for any other service. */
struct unit_state {
    bool is_loaded;
    bool awaits_reload;   /* Its files have changed since systemd read them. */
    int64_t activated_us; /* On the monotonic clock. */
};

struct service_state {
    bool running;
    bool starting;          /* It runs, but systemd does not yet call it started. */
    bool failed;            /* It is stopped, and systemd has given up on it. */
    struct service_run run; /* If it is stopped, `pid` may name the process that died. */
    char detail[320];       /* Why it is stopped or not ready. */
    struct unit_state unit;
};

static inline bool service_run_equal(struct service_run a, struct service_run b)
{
    return a.pid == b.pid && a.started_ms == b.started_ms;
}

/* service_process.c */

/* Ask systemd or the `pid` command. */
int service_find(const struct probe_context *context, json_t *input, struct service_state *state,
                 struct error *err);

/* Set `running` and `run` from what the kernel says of this pid. */
int service_find_process(int64_t pid, struct service_state *state, struct error *err);

/* For a service that runs: 1 if it is ready, 0 (and `detail`) if not, or -1. */
int service_ask_ready(const struct probe_context *context, json_t *input,
                      struct service_state *state, struct error *err);

/* service_unit.c */

int service_find_unit(const struct probe_context *context, const char *unit,
                      struct service_state *state, struct error *err);
int service_restart_unit(struct fix_context *context, const char *unit, struct error *err);
int service_reload_units(struct fix_context *context, struct error *err);

/* When systemd last read its unit files again, on the monotonic clock; 0 if it does not say. */
int64_t service_last_reload_us(const struct probe_context *context);

/* Of the settings in the unit's file and its drop-ins, as they are on the disk. Empty if they
 * cannot be read. */
int service_digest_unit(const struct probe_context *context, const char *unit,
                        struct digest *digest, struct error *err);

/* service_drop_ins.c */

/* Whether the unit `id` has a drop-in that the text of its DropInPaths lacks. systemd's own
 * NeedDaemonReload misses those in a folder that it has not seen yet. */
bool service_has_new_drop_in(const struct root *root, const char *id, const char *known);

/* Whether systemd has the unit `id` from a package's `file` although /etc now has one in its place,
 * which NeedDaemonReload misses too. */
bool service_has_new_override(const struct root *root, const char *id, const char *file);

/* service_files.c */

#define UNIT_FILES "its unit files"

/* Hash the watched files and bring the service's record in the state folder up to date. Returns
 * the list of those that the service did not start with, and last UNIT_FILES if its unit has
 * changed; for a stopped service, an empty one. */
json_t *service_review_files(const struct probe_context *context, json_t *input,
                             const struct service_state *state, struct error *err);

/* service_fix.c */

int service_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
