/* The states of patches and of hosts, derived from the audits of `patching` each time. */
#include "patching/change.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "checks/patch.h"
#include "core/catalogue.h"

json_t *patching_catalogue(const struct fleet *fleet)
{
    return catalogue_find(&fleet->catalogues, PATCH_CATALOGUE);
}

void patching_each_host(const struct fleet *fleet, patch_host_visitor *visit, void *context)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (subcloud->spec.management == MANAGEMENT_UNMANAGED)
            continue;
        const struct audit *audit = index_find(&subcloud->audits, PATCH_CHECK);
        if (audit)
            visit(context, audit);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
            audit = host->spec.key ? index_find(&host->audits, PATCH_CHECK) : NULL;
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

static bool is_news(struct surveyor *surveyor, const struct audit *audit)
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
    return audit->facts.request <= audit->doubted_through &&
           audit->facts.received_wall_ms <= json_get_int(item, "changed_wall_ms", 0);
}

static void survey_host(void *context, const struct audit *audit)
{
    struct surveyor *surveyor = context;
    surveyor->survey->hosts++;
    if (audit->status == STATUS_IN_SYNC)
        return;
    json_t *spec = audit->binding->spec, *facts = audit->facts.value, *item;
    bool to_judge = spec && facts && is_news(surveyor, audit);
    if (!to_judge && audit->facts.request > audit->doubted_through)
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
    struct surveyor surveyor = {survey, catalogue_awake(patching_catalogue(fleet)), json_object()};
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

/* The host's step in this rollout, if that has come to its patches. */
static const struct step *patching_step(const struct rollout *rollout, const struct audit *audit)
{
    const struct lane *lane = index_find(&rollout->lanes, audit->subcloud->name);
    const struct step *step =
        lane ? index_find(&lane->steps, audit->host ? audit->host->name : WHOLE_NAME) : NULL;
    bool patching = step && step->stored.position < rollout->task_count &&
                    text_equal(rollout->tasks[step->stored.position].check, PATCH_CHECK);
    return patching ? step : NULL;
}

/* By the newest rollout that is at work on the host or has failed there. */
static const char *install_state(const struct core *core, const struct audit *audit)
{
    const struct index *rollouts = &core->rollouts.all;
    for (size_t i = rollouts->count; audit->status != STATUS_IN_SYNC && i-- > 0;) {
        const struct step *step = patching_step(index_at(rollouts, i), audit);
        if (step && (step->state == STEP_RUNNING || step->state == STEP_FAILED))
            return step->state == STEP_RUNNING ? "installing" : "install-failed";
    }
    return "idle";
}

static bool needs_reboot(json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (json_get_flag(json_array_get(entries, i), "reboot_required"))
            return true;
    }
    return false;
}

static bool requires_reboot(const struct audit *audit)
{
    if (!audit->binding->spec || !audit->facts.value)
        return false;
    json_t *work = patch_kind.fix(audit->binding->spec, audit->facts.value);
    bool required = needs_reboot(json_object_get(work, "install")) ||
                    needs_reboot(json_object_get(work, "remove"));
    json_decref(work);
    return required;
}

/* The last of the releases that a StarlingX subcloud lists; an agent has none. */
static json_t *release_of(const struct audit *audit)
{
    json_t *releases = json_object_get(audit->facts.value, "releases");
    const char *raw = json_string_value(json_array_get(releases, json_array_size(releases) - 1));
    struct phrase release;
    if (raw)
        text_clean(release.text, sizeof(release.text), raw, strlen(raw));
    return json_text(raw ? release.text : NULL);
}

static const char *address_of(const struct audit *audit)
{
    const struct host *host = audit->host;
    if (!host)
        return audit->subcloud->spec.address;
    return host->spec.address || !host->link ? host->spec.address : host->link->peer;
}

json_t *patch_host_view(const struct core *core, const struct audit *audit)
{
    struct explanation explanation;
    audit_explain(audit, core->now, &explanation);
    const char *subcloud = audit->subcloud->name, *state = install_state(core, audit);
    json_t *view = json_object();
    json_put(view, "hostname",
             audit->host ? json_sprintf("%s/%s", subcloud, audit->host->name)
                         : json_text(subcloud));
    json_put_text(view, "subcloud", subcloud);
    json_put_text(view, "ip", address_of(audit));
    json_put_flag(view, "patch_current", audit->status == STATUS_IN_SYNC);
    json_put_flag(view, "patch_failed", text_equal(state, "install-failed"));
    json_put_flag(view, "interim_state", audit->status == STATUS_UNKNOWN);
    json_put_flag(view, "requires_reboot", requires_reboot(audit));
    json_put(view, "sw_version", release_of(audit));
    json_put_text(view, "state", state);
    json_put_text(view, "status", status_names[audit->status]);
    json_put_text(view, "reason", explanation.reason);
    return view;
}
