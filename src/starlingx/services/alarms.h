/* A subcloud's own alarms, which its service fm keeps. */
#ifndef STARLINGX_SERVICES_ALARMS_H
#define STARLINGX_SERVICES_ALARMS_H
#include "starlingx/client/operation.h"

/* Give `next` the list of all active alarms, with the suppressed ones. */
void fm_list_alarms(struct stx_op *op, stx_step *next);
#endif
