#include "probes/command/fix.h"

#include <errno.h>
#include <stdlib.h>

#include "probes/frame/execute.h"

/* Each phase of a check carries the same `undo`, which is to run once for them all. */
static int save_undo(struct fix_context *context, struct error *err)
{
    struct saving *saving = &context->saving;
    json_t *undo = json_object_get(context->step, "undo");
    if (json_get_flag(context->step, "hook"))
        return 0;
    if (!json_is_array(undo))
        return error_set(err, "the check %.253s has a command for a fix, and no \"undo\"",
                         context->check);
    if (json_array_size(undo) == 0 ||
        saved_step_find(saving->step, "command", "check", context->check))
        return 0;
    return saving_add(saving, "command",
                      json_pack("{so sO}", "check", json_text(context->check), "run", undo), err);
}

static bool was_not_started(const struct error *err)
{
    return err->errnum == ENOENT || err->errnum == EACCES || err->errnum == ENOEXEC;
}

int command_fix(struct fix_context *context, json_t *input, struct error *err)
{
    struct saving *saving = &context->saving;
    if (saving_is_wanted(saving) && save_undo(context, err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    int rc = fix_execute_list(context, "the command", json_object_get(input, "run"), err);
    return rc < 0 && was_not_started(err) ? saving_fail_untouched(saving) : rc;
}

int command_undo(struct fix_context *context, json_t *entry, struct error *err)
{
    char *what = xasprintf("the undo command of %s", json_get_text_or(entry, "check", ""));
    int rc = fix_execute_list(context, what, json_object_get(entry, "run"), err);
    free(what);
    return rc;
}
