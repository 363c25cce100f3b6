/* Fixes on one in-memory host. They keep a real agent's rules, but only until the swarm stops, and
 * a file's content is taken as written without being fetched. */
#ifndef SWARM_FIXES_H
#define SWARM_FIXES_H
#include "link/session.h"

/* Start with the first two members set, and the rest zeroed. */
struct host_fixes {
    struct event_base *loop;
    struct session *session;

    json_t *files;   /* By path: the facts of each file that a fix has changed. Or NULL. */
    json_t *patches; /* As in the facts of the kind `patch`. Or NULL. */
    json_t *results; /* By id, oldest first. */
    char *running;   /* The id of the fix that is running, or NULL. */
    struct event *ending;
};

/* `hosts` is the document of hosts.h. Returns whether the fix was started. */
bool fixes_run(struct host_fixes *fixes, const json_t *hosts, const struct fix_request *request);
void fixes_ask(struct host_fixes *fixes, const char *id);
void fixes_fini(struct host_fixes *fixes);
#endif
