/* Subclouds that have no agent but an API of their own. The controller asks each whether it is
 * alive, and probes and fixes it through that API. What the API looks like is an adapter's affair.
 */
#ifndef CORE_POLL_H
#define CORE_POLL_H
#include "base/timers.h"
#include "core/audit.h"
#include "core/spec.h"
#include "core/wall_clock.h"

#define POLL_INTERVAL_MS (30 * SECOND_MS) /* Unless its group gives a heartbeat period. */
#define POLL_TIMEOUT_MS (20 * SECOND_MS)
#define POLL_FIX_TIMEOUT_MS (4 * HOUR_MS) /* Unless the check gives one: every host may reboot. */

/* Keystone locks a user at the fifth rejection in a row, however far apart they are. Stopping
 * short of that leaves an operator room for one more wrong guess. */
#define POLL_DENIALS_MAX 3

struct core;
struct probe_result;
struct subcloud;

struct poll {
    bool online;
    bool down;         /* Conclusively: never merely for want of an answer so far. */
    uint64_t failures; /* In a row. */
    char *error;       /* Of the last one. */
    json_t *details;   /* The facts of the last good answer, while it is online; or NULL. */
    int64_t answered_wall_ms;

    /* When a rejected password may be tried again. Stored, since restarts in a row must not add
     * up to a locked account. */
    struct deadline login_ban;
    int64_t denials;  /* Since the last good answer. Stored too. */
    uint64_t request; /* 0 if none is out. */
    bool excused;     /* It was asked once more, for a stall of ours. */
    uint64_t site_hash;
    struct timer timer;
};

/* The answer to ACTION_POLL: any facts mean that it is online. `check` is not read. */
void poll_answered(struct core *core, const char *name, const struct probe_result *result,
                   struct instant now);

/* As audit_probe_moved(). */
bool poll_moved(struct core *core, const char *name, uint64_t request, enum probe_stage stage,
                struct instant now);

/* An adapter asks before each login, whatever it is for. Fails with ERROR_DENIED while a rejected
 * password may not be tried. */
int poll_check_login(struct core *core, const char *name, struct instant now, struct error *err);

/* It reports each rejection at once, and gets the error to pass on. The subcloud goes offline. */
void poll_denied(struct core *core, const char *name, struct instant now, struct error *err);

bool subcloud_is_polled(const struct subcloud *subcloud);

/* For the rest of the core. */

/* What an adapter needs to reach it: its spec's keys, its `name`, and the texts `secret` (of its
 * credentials) and, if there is one, `issuer_secret`. */
json_t *poll_site(const struct core *core, const struct subcloud *subcloud, struct error *err);

/* Its spec or its group has changed. */
void poll_follow_spec(struct core *core, struct subcloud *subcloud);

/* Its secret was set or deleted. Set to the same text, it earns one more try, but no sooner. */
void poll_follow_secret(struct core *core, struct subcloud *subcloud, bool changed);

/* The secret of its issuer has another text, or none. */
void poll_follow_issuer(struct core *core, struct subcloud *subcloud);

void poll_fini(struct core *core, struct poll *poll);
#endif
