#include "probes/updates/fix.h"

#include "checks/updates.h"
#include "probes/fs/saved_paths.h"
#include "probes/package/offers.h"
#include "probes/reboot/need.h"
#include "probes/reboot/outdated.h"
#include "probes/updates/survey.h"

/* With either of these the step is bound to fail, so the host is better left as it is. */
static int check_can_succeed(json_t *input, const struct survey *survey, struct error *err)
{
    if (survey->doubt.text[0])
        return error_set(err, "%s", survey->doubt.text);
    if (json_object_size(survey->pending.held) > 0 && !json_get_flag(input, "ignore_held"))
        return error_set(err, "the update of %s is held back; " UPDATES_HOLD_ADVICE,
                         name_list(survey->pending.held).text);
    return 0;
}

static int install(struct fix_context *context, const struct survey *survey, struct error *err)
{
    const struct pending *pending = &survey->pending;
    if (json_object_size(pending->ready) + json_object_size(pending->unfinished) == 0)
        return 0;
    int rc = survey->manager->upgrade(context, pending->ready, err);
    saved_paths_seal(&context->saving, &context->host.root);
    return rc;
}

/* `reboot: if-needed` does not look for outdated programs, and must be told of them. Without a
 * reboot to come, the flag would outlast their restart. */
static int ask_for_any_reboot(struct fix_context *context, struct error *err)
{
    if (!json_get_flag(context->step, "reboot_later"))
        return 0;
    json_t *outdated = reboot_find_outdated(&context->host.root, err);
    int rc = !outdated                    ? -1
             : json_object_size(outdated) ? reboot_declare_need(&context->host.root, err)
                                          : 0;
    json_decref(outdated);
    return rc;
}

int updates_fix(struct fix_context *context, json_t *input, struct error *err)
{
    struct survey survey;
    context->saving.untouched = true; /* Until a package manager is let loose. */
    bool done = survey_take(context, input, &survey, err) == 0 &&
                check_can_succeed(input, &survey, err) == 0 &&
                install(context, &survey, err) == 0 && ask_for_any_reboot(context, err) == 0;
    survey_fini(&survey);
    return done ? 0 : -1;
}
