/* Killing the processes of a probe or a fix. Each function returns only when they are gone. */
#ifndef WORKER_KILL_H
#define WORKER_KILL_H

/* For these two functions the caller must be a subreaper. The second spares any process that nobody
 * has killed. */
void kill_descendants(void);
void await_killed_descendants(void);

/* Kill the processes that were started with this "NAME=value". That is all there is to go by once
 * their subreaper has itself been killed. */
void kill_by_variable(const char *variable);
#endif
