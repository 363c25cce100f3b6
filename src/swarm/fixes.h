/* Fixes on one in-memory host. They keep a real agent's rules, but only until the swarm stops, and
 * a file's content is taken as written without being fetched. */
#ifndef SWARM_FIXES_H
#define SWARM_FIXES_H
#include "swarm/trial.h"

struct host_fixes {
    struct event_base *loop;
    struct session *session;
    struct swarm_host *host;
    struct host_trial trial;
    struct phrase boot_id; /* The session borrows it. */
    unsigned boots;

    json_t *results; /* By id, oldest first. */
    char *running;   /* The id of the fix that is running, or NULL. */
    bool reboots;    /* At its end. */
    struct event *ending;
};

/* `fixes` is zeroed, and must not move. It looks after `host->changes`. */
void fixes_init(struct host_fixes *fixes, struct event_base *loop, struct session *session,
                struct swarm_host *host);

/* Returns whether the fix was started. */
bool fixes_run(struct host_fixes *fixes, const struct hosts *hosts,
               const struct fix_request *request);
void fixes_ask(struct host_fixes *fixes, const char *id);
void fixes_fini(struct host_fixes *fixes);
#endif
