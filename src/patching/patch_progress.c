#include "patching/patch_progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "checks/patch.h"
#include "core/fleet.h"

json_t *patching_catalogue(const struct fleet *fleet)
{
    return catalogue_find(&fleet->catalogues, PATCH_CATALOGUE);
}

const struct audit *patching_audit(const struct subcloud *subcloud, const struct host *host)
{
    if (subcloud->spec.management == MANAGEMENT_UNMANAGED || (host && !host->spec.key))
        return NULL;
    return index_find(host ? &host->target.audits : &subcloud->target.audits, PATCH_CHECK);
}

static bool is_first_of_its_kind(struct patch_progress *progress, const struct audit *audit)
{
    struct phrase pair;
    snprintf(pair.text, sizeof(pair.text), "%" PRIx64 "/%" PRIx64, audit->binding->spec_hash,
             facts_hash(&audit->facts));
    bool known = json_object_get(progress->judged, pair.text) != NULL;
    json_put_flag(progress->judged, pair.text, true);
    return !known;
}

/* Whether the patch could bear on the host, which has said nothing since it last changed. */
static bool is_silent_on(const struct audit *audit, json_t *item)
{
    if (audit->facts.request > audit->fresh_after ||
        audit_facts_received(audit).wall_ms > json_get_int(item, "changed_wall_ms", 0))
        return false;
    json_t *facts = facts_value(&audit->facts);
    return !json_get_text(facts, "payload") || patch_suits(facts, item);
}

void patch_progress_count(struct patch_progress *progress, const struct subcloud *subcloud,
                          const struct host *host)
{
    const struct audit *audit = patching_audit(subcloud, host);
    if (!audit)
        return;
    progress->hosts++;
    if (audit->status == STATUS_IN_SYNC || json_object_size(progress->open) == 0)
        return;
    bool is_first = is_first_of_its_kind(progress, audit); /* Only then is it worth unpacking. */
    json_t *spec = is_first ? binding_spec(audit->binding) : NULL;
    json_t *facts = spec ? facts_value(&audit->facts) : NULL, *item;
    bool to_judge = facts != NULL;
    if (!to_judge && audit->facts.request > audit->fresh_after)
        return;
    const char *id;
    void *next;
    json_object_foreach_safe(progress->open, next, id, item) {
        if (is_silent_on(audit, item) || (to_judge && patch_lags(spec, facts, id))) {
            json_put_flag(progress->lagging, id, true);
            json_object_del(progress->open, id);
        }
    }
}

void patch_progress_count_all(struct patch_progress *progress, const struct fleet *fleet)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        patch_progress_count(progress, subcloud, NULL);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            patch_progress_count(progress, subcloud, host);
    }
}

void patch_progress_init(struct patch_progress *progress, json_t *catalogue)
{
    *progress = (struct patch_progress){.catalogue = json_incref(catalogue),
                                        .lagging = json_object(),
                                        .open = catalogue_active(catalogue),
                                        .judged = json_object()};
}

void patch_progress_fini(struct patch_progress *progress)
{
    json_decref(progress->catalogue);
    json_decref(progress->lagging);
    json_decref(progress->open);
    json_decref(progress->judged);
    *progress = (struct patch_progress){0};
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

bool patches_are_in_state(const struct patch_progress *progress, json_t *ids, const char *state)
{
    bool all = json_array_size(ids) > 0;
    for (size_t i = 0; all && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_t *item = json_object_get(progress->catalogue, id);
        all = item && text_equal(patch_effective_state(progress, id, item), state);
    }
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
