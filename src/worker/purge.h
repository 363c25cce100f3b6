/* Killing the processes of a probe or a fix. Each returns only when they are gone. */
#ifndef WORKER_PURGE_H
#define WORKER_PURGE_H

/* For these two the caller must be a subreaper. The second spares any that nobody has killed. */
void purge_descendants(void);
void await_killed_descendants(void);

/* Those that were started with this "NAME=value": all that is left to go by once their subreaper
 * has itself been killed. */
void purge_bearers(const char *variable);
#endif
