#include "core/plan/fleet_hosts.h"

#include <stdlib.h>

#include "core/model/host_spelling.h"
#include "core/plan/guards.h"

/* The hosts of one subcloud. */
struct host_planner {
    const char *name;
    const struct subcloud *old; /* Or NULL. */
    json_t *written;            /* Specs, by the file's spelling of each name. */
    bool reverts;
    size_t added;
    struct batch *batch;
    struct report *report;
    struct error *err;
};

/* Returns whether they differ. `after` is NULL for a deletion. */
static bool report_host(struct host_planner *p, const char *name, const struct host *host,
                        json_t *after)
{
    char *label = xasprintf("%s/%s", p->name, name);
    json_t *before = host ? host_spec_declared(host->spec.json) : NULL;
    bool differs = report_compare(p->report, HOSTS_SECTION, label, before, after);
    json_decref(before);
    free(label);
    return differs;
}

static int plan_host(struct host_planner *p, const char *name, json_t *spellings)
{
    const struct host *host = p->old ? index_find(&p->old->hosts, name) : NULL;
    const char *spelling = json_string_value(json_array_get(spellings, 0));
    const char *again = json_string_value(json_array_get(spellings, 1));
    if (!host && p->reverts)
        return 0;
    if (again) {
        error_invalid(p->err, "%s and %s are one host, declared twice; keep one", spelling, again);
        return error_within(p->err, again);
    }

    json_t *declared = json_object_get(p->written, spelling);
    json_t *record = host_spec_replace(host ? host->spec.json : NULL, declared);
    int rc = host_spelling_note(record, name, spelling, p->err);
    report_host(p, name, host, declared);
    if (rc == 0 && !(host && json_equal(host->spec.json, record)))
        batch_put(p->batch, json_incref(record), HOST_KEY, p->name, name);
    json_decref(record);
    p->added += !host;
    return rc < 0 ? error_within(p->err, spelling) : 0;
}

/* To delete a host that has joined would lock its agent out. It is worth a word only if it keeps
 * settings that the file does not show. */
static void prune_host(struct host_planner *p, const struct host *host)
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

static int plan_hosts_of(struct host_planner *p, bool prune)
{
    json_t *groups = host_spellings_group(p->old, p->written, p->err), *spellings;
    int rc = groups ? 0 : -1;
    const char *name;
    json_object_foreach(groups, name, spellings) {
        if (rc == 0)
            rc = plan_host(p, name, spellings);
    }
    for (size_t i = 0; rc == 0 && prune && p->old && i < p->old->hosts.count; i++) {
        const struct host *host = index_at(&p->old->hosts, i);
        if (!json_object_get(groups, host->name))
            prune_host(p, host);
    }
    json_decref(groups);
    return rc;
}

/* It goes by the access that the subcloud is to have. */
static int check_room(const struct host_planner *p, const struct fleet_file *file)
{
    if (p->added == 0)
        return 0;
    const struct entry *entry = index_find(&file->sections[SECTION_SUBCLOUDS].entries, p->name);
    struct subcloud planned = {.name = entry->name,
                               .spec = subcloud_spec_decode(entry->body),
                               .hosts.count = p->old ? p->old->hosts.count : 0};
    int rc = subcloud_check_room(&planned, p->added, p->err);
    json_decref(planned.spec.json);
    return rc;
}

int plan_fleet_hosts(const struct fleet *fleet, const struct fleet_file *file, bool prune,
                     struct batch *batch, struct report *report, struct error *err)
{
    const char *name;
    json_t *written;
    json_object_foreach(file->hosts, name, written) {
        struct host_planner p = {.name = name,
                                 .old = index_find(&fleet->subclouds, name),
                                 .written = written,
                                 .reverts = file->reverts,
                                 .batch = batch,
                                 .report = report,
                                 .err = err};
        if (plan_hosts_of(&p, prune) < 0 || check_room(&p, file) < 0) {
            error_within(err, HOSTS_SECTION);
            return section_blame_entry(SECTION_SUBCLOUDS, name, err);
        }
    }
    return 0;
}
