/* Runs the probes that the controller makes itself, as many at once as its open files allow. */
#ifndef CONTROLLER_INQUIRER_H
#define CONTROLLER_INQUIRER_H
#include <event2/event.h>

#include "core/core.h"

struct inquirer *inquirer_new(struct event_base *loop, struct core *core, size_t files_max,
                              struct error *err);

/* Take an ACTION_PROBE that has no link and no `site`. Does nothing with no inquirer. */
void inquirer_ask(struct inquirer *inquirer, const struct action *action);

/* Drops what is queued or under way. Accepts NULL. */
void inquirer_free(struct inquirer *inquirer);
#endif
