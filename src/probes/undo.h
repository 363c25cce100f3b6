/* Undoing a saved step (saved/step.h), for the controller or for the agent itself.
 *
 *   check    each kind may refuse its entries; nothing has been touched yet
 *   restore  the entries go back, the last first
 *   restart  what must take up the old files does so, in the order of the fixes
 *   reboot   if the step had
 *
 * Progress is recorded on the disk, so an undo that a crash or its own reboot has cut short is
 * finished by calling again. One that has failed may be tried again. Neither runs a command twice.
 * The caller holds the fix lock. */
#ifndef PROBES_UNDO_H
#define PROBES_UNDO_H
#include "probes/frame/probe.h"

/* Returns 0 once the step is undone, also if it already was. ERROR_UNAVAILABLE means that this try
 * could not begin, for a reason that may pass. A refusal of the first try sets
 * context->saving.untouched, and is ERROR_NOT_FOUND if the host knows no such step. A step on trial
 * never expires, so for one of those that means that there is nothing to undo. On a real host a
 * reboot keeps this from returning. */
int undo_step(struct fix_context *context, const char *step_id, struct error *err);

/* Finish the undo that the fix `context->host.fix_id` began, if it began one. This sets the
 * context's deadline. Returns 1 once that undo is done, 0 if there is none, or -1. */
int undo_resume(struct fix_context *context, struct error *err);
#endif
