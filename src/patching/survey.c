#include "patching/survey.h"

#include <inttypes.h>
#include <stdio.h>

#include "checks/patch.h"
#include "core/fleet.h"

json_t *patching_catalogue(const struct fleet *fleet)
{
    return catalogue_find(&fleet->catalogues, PATCH_CATALOGUE);
}

void patching_each_host(const struct fleet *fleet, patch_host_visitor *visit, void *context)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (subcloud->spec.management == MANAGEMENT_UNMANAGED)
            continue;
        const struct audit *audit = index_find(&subcloud->target.audits, PATCH_CHECK);
        if (audit)
            visit(context, audit);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            audit = host->spec.key ? index_find(&host->target.audits, PATCH_CHECK) : NULL;
            if (audit)
                visit(context, audit);
        }
    }
}

struct surveyor {
    struct patch_survey *survey;
    json_t *open;   /* The items on which no host has been found to lag yet. */
    json_t *judged; /* A fleet has few different pairs of spec and facts; each is judged once. */
};

static bool is_first_of_its_kind(struct surveyor *surveyor, const struct audit *audit)
{
    struct phrase pair;
    snprintf(pair.text, sizeof(pair.text), "%" PRIx64 "/%" PRIx64, audit->binding->spec_hash,
             audit->facts.hash);
    bool known = json_object_get(surveyor->judged, pair.text) != NULL;
    json_put_flag(surveyor->judged, pair.text, true);
    return !known;
}

/* Whether the patch could bear on the host, which has said nothing since it last changed. */
static bool is_silent_on(const struct audit *audit, json_t *item)
{
    if (json_get_text(audit->facts.value, "payload") && !patch_suits(audit->facts.value, item))
        return false;
    return audit->facts.request <= audit->fresh_after &&
           audit->facts.received_wall_ms <= json_get_int(item, "changed_wall_ms", 0);
}

static void survey_host(void *context, const struct audit *audit)
{
    struct surveyor *surveyor = context;
    surveyor->survey->hosts++;
    if (audit->status == STATUS_IN_SYNC)
        return;
    json_t *spec = audit->binding->spec, *facts = audit->facts.value, *item;
    bool to_judge = spec && facts && is_first_of_its_kind(surveyor, audit);
    if (!to_judge && audit->facts.request > audit->fresh_after)
        return;
    const char *id;
    void *next;
    json_object_foreach_safe(surveyor->open, next, id, item) {
        if (is_silent_on(audit, item) || (to_judge && patch_lags(spec, facts, id))) {
            json_put_flag(surveyor->survey->lagging, id, true);
            json_object_del(surveyor->open, id);
        }
    }
}

void patch_survey_init(struct patch_survey *survey, const struct fleet *fleet)
{
    *survey = (struct patch_survey){.lagging = json_object()};
    struct surveyor surveyor = {survey, catalogue_active(patching_catalogue(fleet)), json_object()};
    patching_each_host(fleet, survey_host, &surveyor);
    json_decref(surveyor.open);
    json_decref(surveyor.judged);
}

void patch_survey_fini(struct patch_survey *survey)
{
    json_hold(&survey->lagging, NULL);
}

const char *patch_state(const struct patch_survey *survey, const char *id, json_t *item)
{
    const char *state = json_get_text(item, "state");
    if (survey->hosts == 0)
        return "n/a";
    if (!json_object_get(survey->lagging, id) || text_equal(state, "Committed"))
        return state;
    return patch_is_applied(item) ? "Partial-Apply" : "Partial-Remove";
}

const char *patch_effective_state(const struct patch_survey *survey, const char *id, json_t *item)
{
    return survey->hosts > 0 ? patch_state(survey, id, item) : json_get_text(item, "state");
}

bool patches_are_in_state(const struct fleet *fleet, json_t *ids, const char *state)
{
    struct patch_survey survey;
    patch_survey_init(&survey, fleet);
    bool all = json_array_size(ids) > 0;
    for (size_t i = 0; all && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_t *item = json_object_get(patching_catalogue(fleet), id);
        all = item && text_equal(patch_effective_state(&survey, id, item), state);
    }
    patch_survey_fini(&survey);
    return all;
}

json_t *patch_view(const struct patch_survey *survey, const char *id, json_t *item)
{
    json_t *view = json_pack("{ss sO ss}", "id", id, "repostate", json_object_get(item, "state"),
                             "patchstate", patch_state(survey, id, item));
    json_object_update(view, item);
    json_object_del(view, "state");
    json_object_del(view, "dormant");
    json_object_del(view, "changed_wall_ms");
    json_put_text(view, "select", json_get_text(item, "select"));
    json_put(view, "changed_at", json_time(json_get_int(item, "changed_wall_ms", 0)));
    return view;
}
