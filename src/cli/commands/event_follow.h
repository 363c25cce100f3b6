/* Following the event stream, across the controller's restarts. */
#ifndef CLI_COMMANDS_EVENT_FOLLOW_H
#define CLI_COMMANDS_EVENT_FOLLOW_H
#include "cli/frame/command.h"

/* Print the events that match the call's flags, a line each, from its --after or else from the
 * oldest. Returns only on an error that trying again cannot mend. */
int follow_events(struct call *call);
#endif
