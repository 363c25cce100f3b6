/* Killing all the processes of a fix. Each returns only when they are gone. */
#ifndef WORKER_PURGE_H
#define WORKER_PURGE_H

/* The caller must be a subreaper. */
void purge_descendants(void);

/* Those that were started with this "NAME=value": all that is left to go by once their subreaper
 * has itself been killed. */
void purge_bearers(const char *variable);
#endif
