#include "probes/updates/probe.h"

#include "checks/updates.h"
#include "probes/package/probe.h"
#include "probes/reboot/need.h"
#include "probes/reboot/outdated.h"
#include "probes/updates/survey.h"

/* Of the keys of an object. */
static json_t *summarise(json_t *things)
{
    json_t *names = json_array(), *value;
    const char *name;
    json_object_foreach(things, name, value) {
        if (json_array_size(names) < UPDATES_NAMED_MAX)
            json_array_append_new(names, json_text(name));
    }
    return json_pack("{sI so}", "count", (json_int_t)json_object_size(things), "names", names);
}

static json_t *make_facts(const struct probe_context *context, const struct survey *survey,
                          struct error *err)
{
    const char *reboot;
    if (reboot_find_need(context, &reboot, err) < 0)
        return NULL;
    json_t *outdated = reboot_find_outdated(&context->root, err);
    if (!outdated)
        return NULL;
    const struct pending *pending = &survey->pending;
    json_t *facts =
        json_pack("{so so so so ss*}", "pending", summarise(pending->ready), "held",
                  summarise(pending->held), "unfinished", summarise(pending->unfinished),
                  "outdated", summarise(outdated), "reboot", reboot);
    if (survey->doubt.text[0])
        json_put_text(facts, "doubt", survey->doubt.text);
    json_decref(outdated);
    return facts;
}

/* What the tools print is dropped, since it may quote the address of a private repository. */
json_t *updates_look(const struct probe_context *context, json_t *input, struct error *err)
{
    struct fix_context tools = {.host = *context};
    struct survey survey;
    json_t *facts =
        survey_take(&tools, input, &survey, err) < 0 ? NULL : make_facts(context, &survey, err);
    survey_fini(&survey);
    buf_fini(&tools.output);
    return facts;
}

/* The lists are not watched, or each refresh would start another audit. */
void updates_watch(json_t *input, struct watch_list *watches)
{
    (void)input;
    package_watch_database(watches);
    watch_list_add(watches, REBOOT_FLAG_FILE);
}
