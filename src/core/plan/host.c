#include "core/plan/host.h"

#include <stdlib.h>

#include "core/model/host_spelling.h"
#include "core/model/state.h"
#include "core/plan/guards.h"
#include "core/plan/report.h"
#include "core/plan/subcloud.h"

/* The host's record (or a new one) with `patch` merged into what was declared of it. */
static json_t *patched_host(const struct host *host, json_t *patch, struct error *err)
{
    json_t *old = host ? host->spec.json : NULL, *declared = host_spec_declared(old);
    json_t *written = merge_patch_apply(declared, patch), *spec = host_spec_read(written, err);
    json_t *record = spec ? host_spec_replace(old, spec) : NULL;
    json_decref(declared);
    json_decref(written);
    json_decref(spec);
    return record;
}

int plan_host_update(const struct core *core, const char *subcloud, const char *name, json_t *patch,
                     struct change *change, struct error *err)
{
    static const char *const states[] = {"unlocked", "locked", NULL};
    const struct host *host = fleet_host(&core->fleet, subcloud, name, err);
    if (!host || merge_patch_check(patch, err) < 0)
        return -1;
    bool sets_admin = json_object_get(patch, "admin") != NULL;
    int locked = sets_admin ? text_find(states, json_get_text(patch, "admin")) : host->spec.locked;
    if (locked < 0)
        return error_unknown_word(err, "admin state", json_get_text_or(patch, "admin", ""), states);

    json_t *rest = json_copy(patch);
    json_object_del(rest, "admin");
    json_t *record = patched_host(host, rest, err);
    json_decref(rest);
    if (!record)
        return -1;
    if (locked)
        json_put_flag(record, "locked", true);
    else
        json_object_del(record, "locked");

    if ((locked != 0) != host->spec.locked)
        change_describe_target(change, locked ? "host-locked" : "host-unlocked", subcloud,
                               host->name, states[locked]);
    else
        change_describe_target(change, "host-updated", subcloud, host->name, "updated");
    if (!json_equal(record, host->spec.json))
        batch_put(&change->batch, json_incref(record), HOST_KEY, subcloud, host->name);
    json_decref(record);
    return 0;
}

int plan_host_delete(const struct core *core, const char *subcloud, const char *name,
                     struct change *change, struct error *err)
{
    const struct host *host = fleet_host(&core->fleet, subcloud, name, err);
    if (!host)
        return -1;
    /* Of two hosts that were stored apart, deleting one twice must not delete the other. */
    if (!text_equal(name, host->name) && !json_list_has(host->spec.aliases, name))
        return error_as(err, ERROR_NOT_FOUND,
                        "subcloud %s: there is no host \"%s\"; did you mean \"%s\"?", subcloud,
                        name, host->name);
    batch_delete(&change->batch, HOST_KEY, subcloud, host->name);
    change_describe_target(change, "host-deleted", subcloud, host->name, "deleted");
    return 0;
}

/* Add a key of one spelling's patch to what the others have. A value outweighs a removal. */
static int combine(json_t *patch, const char *key, json_t *value, struct error *err)
{
    json_t *earlier = json_object_get(patch, key), *member;
    if (json_is_object(earlier) && json_is_object(value)) {
        const char *name;
        json_object_foreach(value, name, member) {
            if (combine(earlier, name, member, err) < 0)
                return -1;
        }
    } else if (!earlier || json_is_null(earlier)) {
        json_put(patch, key, json_copy(value));
    } else if (!json_is_null(value) && !json_equal(earlier, value)) {
        return error_invalid(err,
                             "another spelling of its name has a different %.253s, but the two "
                             "are one host; keep one of them",
                             key);
    }
    return 0;
}

static int add_spelling(json_t *patch, const char *spelling, json_t *written, struct error *err)
{
    if (host_name_check(spelling, err) < 0 ||
        (!json_is_null(written) && merge_patch_check(written, err) < 0))
        return -1;
    const char *key;
    json_t *value;
    json_object_foreach(written, key, value) {
        if (combine(patch, key, value, err) < 0)
            return -1;
    }
    return 0;
}

/* The record of the host `name`, with all that `hosts` says under any of its `spellings`. */
static json_t *declared_host(const struct host *host, const char *name, json_t *spellings,
                             json_t *hosts, struct error *err)
{
    json_t *patch = json_object();
    const char *spelling = name;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(spellings); i++) {
        spelling = json_string_value(json_array_get(spellings, i));
        rc = add_spelling(patch, spelling, json_object_get(hosts, spelling), err);
    }
    json_t *record = rc == 0 ? patched_host(host, patch, err) : NULL;
    json_decref(patch);
    for (size_t i = 0; record && rc == 0 && i < json_array_size(spellings); i++)
        rc = host_spelling_note(record, name, json_string_value(json_array_get(spellings, i)), err);
    if (record && rc == 0)
        return record;
    json_decref(record);
    error_prefix(err, "host %s", spelling);
    error_within(err, spelling);
    return NULL;
}

struct host_import {
    const struct core *core;
    const char *subcloud;
    json_t *hosts;
    const struct subcloud *old; /* Or NULL. */
    json_t *groups;             /* See host_spellings_group(). NULL until the first slice. */
    void *next;                 /* In `groups`. */
    struct report report;
};

struct host_import *host_import_new(const struct core *core, const char *subcloud, json_t *hosts)
{
    struct host_import *import = NEW(struct host_import);
    *import = (struct host_import){.core = core,
                                   .subcloud = subcloud,
                                   .hosts = hosts,
                                   .old = index_find(&core->fleet.subclouds, subcloud)};
    report_init(&import->report);
    return import;
}

static int begin_import(struct host_import *import, struct change *change, struct error *err)
{
    if (!json_is_object(import->hosts))
        return error_invalid(err, "hosts are an object from names to {address, labels}");
    if (json_object_size(import->hosts) > HOSTS_PER_SUBCLOUD_MAX)
        return subcloud_check_room(NULL, json_object_size(import->hosts), err);
    if (!import->old && plan_subcloud_add(import->core, import->subcloud, NULL, change, err) < 0)
        return -1;
    import->groups = host_spellings_group(import->old, import->hosts, err);
    import->next = json_object_iter(import->groups);
    return import->groups ? 0 : -1;
}

static int import_next(struct host_import *import, struct batch *batch, size_t *work,
                       struct error *err)
{
    const char *name = json_object_iter_key(import->next);
    const struct host *host = import->old ? index_find(&import->old->hosts, name) : NULL;
    json_t *record =
        declared_host(host, name, json_object_iter_value(import->next), import->hosts, err);
    if (!record)
        return -1;
    if (report_compare(&import->report, "hosts", name, host ? host->spec.json : NULL, record))
        batch_put(batch, json_incref(record), HOST_KEY, import->subcloud, name);
    *work += record_visits(record);
    json_decref(record);
    import->next = json_object_iter_next(import->groups, import->next);
    return 0;
}

int host_import_advance(struct host_import *import, struct change *change, json_t **report,
                        struct error *err)
{
    if (!import->groups && begin_import(import, change, err) < 0)
        return -1;
    for (size_t work = 0; import->next;) {
        if (work >= FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        if (import_next(import, &change->batch, &work, err) < 0)
            return -1;
    }
    if (subcloud_check_room(import->old, import->report.created, err) < 0)
        return -1;
    char *verb = xasprintf("declared hosts (%s) of", report_summary(&import->report).text);
    change_describe_target(change, "hosts-declared", import->subcloud, NULL, verb);
    free(verb);
    *report = report_json(&import->report);
    return 0;
}

void host_import_free(struct host_import *import)
{
    report_fini(&import->report);
    json_decref(import->groups);
    free(import);
}
