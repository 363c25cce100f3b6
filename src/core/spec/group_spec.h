/* What an operator may declare about a group.
 *
 * This and the other specs follow one pattern. *_read() takes what was written and returns its
 * canonical JSON, or NULL with err->pointer at the key to blame. That JSON is what is stored,
 * compared and exported; it holds no defaults. *_decode() fills a struct from canonical JSON,
 * defaults included, and keeps a reference to it in `json`, into which its strings point.
 * *_redact() gives a copy without what readers may not see: file content and commands, and the
 * `vars` that go into those. */
#ifndef CORE_SPEC_GROUP_SPEC_H
#define CORE_SPEC_GROUP_SPEC_H
#include "base/json.h"

/* The highest count that a group or a rollout may give as a limit. It also stands for no limit. */
#define ROLLOUT_LIMIT_MAX 1000000

#define DEFAULT_GROUP "default"
#define LINK_NETWORK "link" /* The TLS link, where it is listed among a host's networks. */
#define NETWORKS_MAX 4      /* A group's networks for UDP pulses, besides the link. */

struct heartbeat_spec {
    int64_t period_ms;
    int64_t degrade_after;   /* Periods of silence before a host is degraded. */
    int64_t fail_after;      /* Periods of silence before it has failed. */
    int64_t mnfa_threshold;  /* Silent hosts that start multi-node failure avoidance. */
    int64_t mnfa_timeout_ms; /* How long that holds each of them. */
    json_t *networks;        /* Name to "address:port" or a list of them; or NULL. */
};

struct group_spec {
    json_t *json;
    struct heartbeat_spec heartbeat;
    int64_t max_parallel;  /* Subclouds in rollouts at once; 0: no limit. */
    int64_t download_rate; /* Bytes a second for each host; 0: no limit. */
    json_t *window;        /* The maintenance window (window.h), or NULL. */
    json_t *on_failure;    /* The argv of the recovery command, or NULL. */
    json_t *vars;          /* Or NULL. */
};

json_t *group_spec_read(json_t *written, struct error *err);
struct group_spec group_spec_decode(json_t *json);
json_t *group_spec_redact(const struct group_spec *spec);
#endif
