#include "core/plan/fleet_hosts.h"

#include <stdlib.h>

#include "core/model/host_spelling.h"
#include "core/plan/guards.h"

#define VISITS_PER_HOST 3

/* Returns whether they differ. `after` is NULL for a deletion. */
static bool report_host(struct hosts_plan *p, const char *name, const struct host *host,
                        json_t *after)
{
    char *label = xasprintf("%s/%s", p->name, name);
    json_t *before = host ? host_spec_declared(host->spec.json) : NULL;
    bool differs = report_compare(p->report, HOSTS_SECTION, label, before, after);
    json_decref(before);
    free(label);
    return differs;
}

static int plan_host(struct hosts_plan *p, const char *name, json_t *spellings, struct error *err)
{
    const struct host *host = p->old ? index_find(&p->old->hosts, name) : NULL;
    const char *spelling = json_string_value(json_array_get(spellings, 0));
    const char *again = json_string_value(json_array_get(spellings, 1));
    if (!host && p->file->reverts)
        return 0;
    if (again) {
        error_invalid(err, "%s and %s are one host, declared twice; keep one", spelling, again);
        return error_within(err, again);
    }

    json_t *declared = json_object_get(p->written, spelling);
    json_t *record = host_spec_replace(host ? host->spec.json : NULL, declared);
    int rc = host_spelling_note(record, name, spelling, err);
    report_host(p, name, host, declared);
    if (rc == 0 && !(host && json_equal(host->spec.json, record)))
        batch_put(p->batch, json_incref(record), HOST_KEY, p->name, name);
    json_decref(record);
    p->added += !host;
    return rc < 0 ? error_within(err, spelling) : 0;
}

/* To delete a host that has joined would lock its agent out. It is worth a word only if it keeps
 * settings that the file does not show. */
static void prune_host(struct hosts_plan *p, const struct host *host)
{
    if (!host->spec.key) {
        report_host(p, host->name, host, NULL);
        batch_delete(p->batch, HOST_KEY, p->name, host->name);
    } else if (host_is_exported(host) &&
               json_array_size(p->report->warnings) < APPLY_WARNINGS_MAX) {
        json_array_append_new(
            p->report->warnings,
            json_sprintf("the host %s/%s is kept with its settings, since it has joined; name it "
                         "in `hosts`, or remove it with `muster host delete`",
                         p->name, host->name));
    }
}

/* It goes by the access that the subcloud is to have. */
static int check_room(const struct hosts_plan *p, struct error *err)
{
    if (p->added == 0)
        return 0;
    const struct entry *entry = index_find(&p->file->sections[SECTION_SUBCLOUDS].entries, p->name);
    struct subcloud planned = {.name = entry->name,
                               .spec = subcloud_spec_decode(entry->body),
                               .hosts.count = p->old ? p->old->hosts.count : 0};
    int rc = subcloud_check_room(&planned, p->added, err);
    json_decref(planned.spec.json);
    return rc;
}

static int begin_subcloud(struct hosts_plan *p, struct error *err)
{
    p->name = json_object_iter_key(p->next_subcloud);
    p->written = json_object_iter_value(p->next_subcloud);
    p->next_subcloud = json_object_iter_next(p->file->hosts, p->next_subcloud);
    p->old = index_find(&p->fleet->subclouds, p->name);
    p->added = 0;
    p->groups = host_spellings_group(p->old, p->written, err);
    p->next_host = json_object_iter(p->groups);
    return p->groups ? 0 : -1;
}

static int end_subcloud(struct hosts_plan *p, struct error *err)
{
    for (size_t i = 0; p->prune && p->old && i < p->old->hosts.count; i++) {
        const struct host *host = index_at(&p->old->hosts, i);
        if (!json_object_get(p->groups, host->name))
            prune_host(p, host);
    }
    json_set_ref(&p->groups, NULL);
    return check_room(p, err);
}

static int take_step(struct hosts_plan *p, size_t *work, struct error *err)
{
    void *host = p->next_host;
    *work += VISITS_PER_HOST;
    if (host) {
        json_t *spellings = json_object_iter_value(host);
        p->next_host = json_object_iter_next(p->groups, host);
        *work += record_visits(
            json_object_get(p->written, json_string_value(json_array_get(spellings, 0))));
        return plan_host(p, json_object_iter_key(host), spellings, err);
    }
    int rc = p->groups ? end_subcloud(p, err) : begin_subcloud(p, err);
    *work += json_object_size(p->written) + (p->old ? p->old->hosts.count : 0);
    return rc;
}

int hosts_plan_advance(struct hosts_plan *p, struct error *err)
{
    if (!p->has_begun)
        p->next_subcloud = json_object_iter(p->file->hosts);
    p->has_begun = true;
    for (size_t work = 0; p->groups || p->next_subcloud;) {
        if (work >= FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        if (take_step(p, &work, err) < 0) {
            error_within(err, HOSTS_SECTION);
            return section_blame_entry(SECTION_SUBCLOUDS, p->name, err);
        }
    }
    return 0;
}

void hosts_plan_fini(struct hosts_plan *p)
{
    json_decref(p->groups);
}
