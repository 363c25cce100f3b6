#include "starlingx/strategy/fix.h"

#include <stdlib.h>

void fix_wait(struct stx_op *op, const char *progress)
{
    struct stx_fix *fix = op->fix;
    if (!text_equal(fix->progress, progress))
        fix->idle_rounds = 0;
    xstrset(&fix->progress, progress);
    stx_op_conclude(op, json_object());
}

void fix_end(struct stx_op *op, enum fix_outcome outcome)
{
    op->fix->ended = true;
    op->fix->outcome = outcome;
    stx_op_conclude(op, json_object());
}

void fix_call_off(struct stx_op *op, const char *how_far)
{
    struct stx_fix *fix = op->fix;
    if (fix->last_write)
        error_set(&fix->error, "%s; what was done there stays (last: %.200s)", how_far,
                  fix->last_write);
    else
        error_set(&fix->error, "%s; %s", how_far,
                  fix->may_have_changed ? "whatever was done there stays"
                                        : "nothing was changed there");
    fix_end(op, FIX_ABORTED);
}

void fix_fail(struct stx_op *op, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    error_set(&op->fix->error, "%s", text);
    free(text);
    fix_end(op, FIX_FAILED);
}

void fix_without_strategy(struct stx_op *op)
{
    if (op->fix->abort)
        fix_call_off(op, NO_STRATEGY);
    else if (op->fix->claim == CLAIM_RESUMED)
        fix_end(op, FIX_NOT_STARTED); /* A fresh audit tells what is left to do. */
    else
        op->fix->prepare(op);
}
