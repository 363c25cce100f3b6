/* A term is one stretch of leading: a core loaded from the database, and the loop that runs it and
 * hands its actions to the adapters. With SQLite a process has one term. A term whose lease lapses
 * never resumes; the next begins from what is stored, as after a restart. */
#ifndef CONTROLLER_TERM_H
#define CONTROLLER_TERM_H
#include "controller/daemon.h"

/* Each function here runs a whole term, for a daemon that leads. */

/* Serve until the daemon is told to stop, or the lease has lapsed and it is known who leads now. */
int term_serve(struct daemon *daemon, struct error *err);

int term_reset_admin_token(struct daemon *daemon, struct error *err);
int term_reset_service_ca(struct daemon *daemon, struct error *err);
#endif
