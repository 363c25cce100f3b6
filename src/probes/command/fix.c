#include "probes/command/fix.h"

#include <errno.h>
#include <stdlib.h>

#include "checks/check.h"
#include "probes/command/environment.h"
#include "probes/frame/execute.h"

/* Each phase of a check carries the same `undo`, which is to run once for them all. */
static int save_undo(struct fix_context *context, json_t *input, struct error *err)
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
                      json_pack("{so sO sO* sO*}", "check", json_text(context->check), "run", undo,
                                CHECK_ENV, json_object_get(input, CHECK_ENV), CHECK_HAS_SECRET,
                                json_object_get(input, CHECK_HAS_SECRET)),
                      err);
}

/* `source` is the fix's input or its saved entry. */
static int run(struct fix_context *context, const char *what, json_t *source, struct error *err)
{
    command_set_environment(&context->host, source);
    int rc = fix_execute_list(context, what, json_object_get(source, "run"), err);
    command_set_environment(&context->host, NULL);
    return rc;
}

static bool was_not_started(const struct error *err)
{
    return err->errnum == ENOENT || err->errnum == EACCES || err->errnum == ENOEXEC;
}

int command_fix(struct fix_context *context, json_t *input, struct error *err)
{
    struct saving *saving = &context->saving;
    if (saving_is_wanted(saving) && save_undo(context, input, err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    int rc = run(context, "the command", input, err);
    return rc < 0 && was_not_started(err) ? saving_fail_untouched(saving) : rc;
}

int command_undo(struct fix_context *context, json_t *entry, struct error *err)
{
    char *what = xasprintf("the undo command of %s", json_get_text_or(entry, "check", ""));
    int rc = run(context, what, entry, err);
    free(what);
    return rc;
}
