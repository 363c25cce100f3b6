/* musterd from start to finish: it stands by and leads in turn, or runs one maintenance task such
 * as --restore. */
#ifndef CONTROLLER_CONTROLLER_H
#define CONTROLLER_CONTROLLER_H
#include "controller/setup/options.h"

/* Serve until SIGTERM or SIGINT, or run the maintenance task that the options name. */
int controller_run(const struct options *options, struct error *err);
#endif
