#include "patching/patch_progress.h"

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

struct progress_walk {
    struct patch_progress *progress;
    json_t *open;   /* The items on which no host has been found to lag yet. */
    json_t *judged; /* A fleet has few different pairs of spec and facts; each is judged once. */
};

static bool is_first_of_its_kind(struct progress_walk *walk, const struct audit *audit)
{
    struct phrase pair;
    snprintf(pair.text, sizeof(pair.text), "%" PRIx64 "/%" PRIx64, audit->binding->spec_hash,
             facts_hash(&audit->facts));
    bool known = json_object_get(walk->judged, pair.text) != NULL;
    json_put_flag(walk->judged, pair.text, true);
    return !known;
}

/* Whether the patch could bear on the host, which has said nothing since it last changed. */
static bool is_silent_on(const struct audit *audit, json_t *item)
{
    if (json_get_text(facts_value(&audit->facts), "payload") &&
        !patch_suits(facts_value(&audit->facts), item))
        return false;
    return audit->facts.request <= audit->fresh_after &&
           audit_facts_received(audit).wall_ms <= json_get_int(item, "changed_wall_ms", 0);
}

static void count_host(void *context, const struct audit *audit)
{
    struct progress_walk *walk = context;
    walk->progress->hosts++;
    if (audit->status == STATUS_IN_SYNC)
        return;
    json_t *spec = binding_spec(audit->binding), *facts = facts_value(&audit->facts), *item;
    bool to_judge = spec && facts && is_first_of_its_kind(walk, audit);
    if (!to_judge && audit->facts.request > audit->fresh_after)
        return;
    const char *id;
    void *next;
    json_object_foreach_safe(walk->open, next, id, item) {
        if (is_silent_on(audit, item) || (to_judge && patch_lags(spec, facts, id))) {
            json_put_flag(walk->progress->lagging, id, true);
            json_object_del(walk->open, id);
        }
    }
}

void patch_progress_init(struct patch_progress *progress, const struct fleet *fleet)
{
    *progress = (struct patch_progress){.lagging = json_object()};
    struct progress_walk walk = {progress, catalogue_active(patching_catalogue(fleet)),
                                 json_object()};
    patching_each_host(fleet, count_host, &walk);
    json_decref(walk.open);
    json_decref(walk.judged);
}

void patch_progress_fini(struct patch_progress *progress)
{
    json_set_ref(&progress->lagging, NULL);
}

/* The state of the catalogue's item; "Partial-Apply" or "Partial-Remove" if a host lags; "n/a" if
 * the fleet has no host. */
static const char *patch_state(const struct patch_progress *progress, const char *id, json_t *item)
{
    const char *state = json_get_text(item, "state");
    if (progress->hosts == 0)
        return "n/a";
    if (!json_object_get(progress->lagging, id) || text_equal(state, "Committed"))
        return state;
    return patch_is_applied(item) ? "Partial-Apply" : "Partial-Remove";
}

const char *patch_effective_state(const struct patch_progress *progress, const char *id,
                                  json_t *item)
{
    return progress->hosts > 0 ? patch_state(progress, id, item) : json_get_text(item, "state");
}

bool patches_are_in_state(const struct fleet *fleet, json_t *ids, const char *state)
{
    struct patch_progress progress;
    patch_progress_init(&progress, fleet);
    bool all = json_array_size(ids) > 0;
    for (size_t i = 0; all && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_t *item = json_object_get(patching_catalogue(fleet), id);
        all = item && text_equal(patch_effective_state(&progress, id, item), state);
    }
    patch_progress_fini(&progress);
    return all;
}

json_t *patch_view(const struct patch_progress *progress, const char *id, json_t *item)
{
    json_t *view = json_pack("{ss sO ss}", "id", id, "repostate", json_object_get(item, "state"),
                             "patchstate", patch_state(progress, id, item));
    json_object_update(view, item);
    json_object_del(view, "state");
    json_object_del(view, "dormant");
    json_object_del(view, "changed_wall_ms");
    json_put_text(view, "select", json_get_text(item, "select"));
    json_put(view, "changed_at", json_time(json_get_int(item, "changed_wall_ms", 0)));
    return view;
}
