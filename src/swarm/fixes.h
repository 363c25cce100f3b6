/* Fixes on one in-memory host. They keep a real agent's rules, but only until the swarm stops, and
 * a file's content is taken as written without being fetched. */
#ifndef SWARM_FIXES_H
#define SWARM_FIXES_H
#include "link/session.h"

/* {0} with the first two set is ready for use. */
struct fixes {
    struct event_base *loop;
    struct session *session;

    json_t *files;   /* By path: the facts of each file that a fix has changed. Or NULL. */
    json_t *patches; /* As in the facts of the kind `patch`. Or NULL. */
    json_t *results; /* By id, oldest first. */
    char *running;   /* Its id, or NULL. */
    struct event *ending;
};

/* `hosts` is the document of hosts.h. Returns whether the fix was started. */
bool fixes_run(struct fixes *fixes, const json_t *hosts, const struct fix_request *request);
void fixes_ask(struct fixes *fixes, const char *id);
void fixes_fini(struct fixes *fixes);
#endif
