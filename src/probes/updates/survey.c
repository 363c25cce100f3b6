#include "probes/updates/survey.h"

#include "probes/updates/lists.h"
#include "sys/file.h"

#define MAX_AGE_MS_DEFAULT (6 * HOUR_MS)

/* A fix refreshes even lists that are fresh. Repositories drop old files, and the next refresh
 * should not fall into the step's soak, where any new update would fail it. */
static void see_to_lists(struct fix_context *context, json_t *input, struct survey *survey)
{
    const struct manager *manager = survey->manager;
    int64_t max_age_ms = json_get_duration_ms(input, "max_age", MAX_AGE_MS_DEFAULT);
    bool is_fix = context->host.fix_id;
    struct error trouble;
    if (!is_fix && lists_are_fresh(context, manager, max_age_ms))
        return;
    if (lists_refresh(context, manager, &trouble) == 0)
        return;
    if (!is_fix || !lists_are_fresh(context, manager, max_age_ms))
        survey->doubt = trouble;
}

static int take_locked(struct fix_context *context, json_t *input, struct survey *survey,
                       struct error *err)
{
    struct pending *pending = &survey->pending;
    if (survey->manager->prepare(context, err) < 0)
        return -1;
    see_to_lists(context, input, survey);
    bool is_stale = survey->doubt.text[0];
    if (survey->manager->find_pending(context, pending, err) < 0)
        return is_stale ? error_set(err, "%s", survey->doubt.text) : -1;
    if (!is_stale && pending->lacks_lists)
        error_set(&survey->doubt, "this host has no package repository");
    else if (!is_stale && pending->only_security && pending->lacks_security)
        error_set(&survey->doubt, "no repository of this host marks updates as being for security; "
                                  "add one, or leave out `only`");
    return 0;
}

int survey_take(struct fix_context *context, json_t *input, struct survey *survey,
                struct error *err)
{
    *survey = (struct survey){
        .manager = manager_find(&context->host.root, err),
        .pending = {.only_security = text_equal(json_get_text(input, "only"), "security"),
                    .ready = json_object(),
                    .held = json_object(),
                    .unfinished = json_object()},
    };
    int lock = survey->manager ? lists_lock(context, err) : -1;
    return lock < 0 ? -1 : fd_close_after(lock, take_locked(context, input, survey, err));
}

void survey_fini(struct survey *survey)
{
    json_decref(survey->pending.ready);
    json_decref(survey->pending.held);
    json_decref(survey->pending.unfinished);
}
