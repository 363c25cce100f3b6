/* musterd's life: start-up, the loop that drives the core, and shut-down. */
#ifndef CONTROLLER_CONTROLLER_H
#define CONTROLLER_CONTROLLER_H
#include "controller/options.h"

/* Serve until SIGTERM or SIGINT. */
int controller_serve(const struct options *options, struct error *err);

/* Give the user `admin` a new token, with no port open. */
int controller_reset_admin_token(const struct options *options, struct error *err);
#endif
