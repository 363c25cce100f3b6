#include "probes/service/probe.h"

#include "probes/service/enable.h"
#include "probes/service/files.h"
#include "probes/service/find.h"

static json_t *look_at_stopped(const struct probe_context *context, json_t *input,
                               const struct service_state *state)
{
    /* Noting the files helps to judge the next process, but trouble with them must not hide that
     * the service is stopped. */
    struct error ignored;
    json_decref(service_review_files(context, input, state, &ignored));
    return json_pack("{sbso}", "running", false, "detail", json_text(state->detail));
}

static json_t *look_at_running(const struct probe_context *context, json_t *input,
                               struct service_state *state, struct error *err)
{
    json_t *changed = service_review_files(context, input, state, err);
    int ready = changed ? service_ask_ready(context, input, state, err) : -1;
    if (ready < 0) {
        json_decref(changed);
        return NULL;
    }
    json_t *facts = json_pack("{sbsbso}", "running", true, "ready", ready, "changed", changed);
    if (state->unit.awaits_reload)
        json_put_flag(facts, "awaits_reload", true);
    /* A controller that does not know that flag must not take the service to be in sync. */
    if (state->unit.awaits_reload && json_array_size(changed) == 0)
        json_array_append_new(changed, json_string(UNIT_FILES));
    if (!ready)
        json_put_text(facts, "detail", state->detail);
    return facts;
}

/* Only a check with one of these keys gets these facts, so that those of others stay the same. */
static int add_unit_states(const struct probe_context *context, json_t *input,
                           const struct service_state *state, json_t *facts, struct error *err)
{
    const char *unit = json_get_text(input, "unit");
    bool asks_enabled = json_object_get(input, "enabled");
    if (asks_enabled || json_object_get(input, "running"))
        json_put_text(facts, "active", state->active);
    if (!unit || !asks_enabled)
        return 0;
    struct unit_file file;
    if (service_find_unit_file(context, unit, state, &file, err) < 0)
        return -1;
    json_put_text(facts, "unit_file", file.state.text);
    return 0;
}

json_t *service_look(const struct probe_context *context, json_t *input, struct error *err)
{
    struct service_state state;
    if (service_find(context, input, &state, err) < 0)
        return NULL;
    json_t *facts = state.running ? look_at_running(context, input, &state, err)
                                  : look_at_stopped(context, input, &state);
    if (facts && add_unit_states(context, input, &state, facts, err) < 0)
        json_set_ref(&facts, NULL);
    return facts;
}

void service_watch(json_t *input, struct watch_list *watches)
{
    json_t *paths = json_object_get(input, "watch");
    for (size_t i = 0; i < json_array_size(paths); i++)
        watch_list_add(watches, json_string_value(json_array_get(paths, i)));
    if (json_get_text(input, "unit") && json_object_get(input, "enabled"))
        service_watch_enabling(json_get_text(input, "unit"), watches);
}

bool service_runs_commands(json_t *input)
{
    return json_object_get(input, "pid") || json_object_get(input, "ready");
}
