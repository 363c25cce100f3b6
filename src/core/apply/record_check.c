#include "core/apply/record_check.h"

#include <stdlib.h>
#include <string.h>

#include "core/apply/meta.h"
#include "core/model/state.h"

static bool is_about_audit(const char *what)
{
    return text_equal(what, FACTS_NAME) || text_equal(what, RESTORE_BAR_NAME);
}

static enum record_type type_under_subcloud(const struct record_key *key)
{
    const char *what = key->parts[2];
    if (key->count == 2)
        return RECORD_SUBCLOUD;
    if (key->count == 3)
        return text_equal(what, "origin")             ? RECORD_ORIGIN
               : text_equal(what, HEALTH_RECORD_NAME) ? RECORD_HEALTH
                                                      : RECORD_UNKNOWN;
    if (key->count == 4)
        return text_equal(what, "host")               ? RECORD_HOST
               : is_about_audit(what)                 ? RECORD_SUBCLOUD_AUDIT
               : text_equal(what, HEALTH_RECORD_NAME) ? RECORD_FINDING
                                                      : RECORD_UNKNOWN;
    if (key->count == 5 && text_equal(what, "host"))
        return text_equal(key->parts[4], HEALTH_RECORD_NAME) ? RECORD_HOST_HEALTH : RECORD_UNKNOWN;
    return key->count == 6 && text_equal(what, "host") && is_about_audit(key->parts[4])
               ? RECORD_HOST_AUDIT
               : RECORD_UNKNOWN;
}

static enum record_type type_of(const struct record_key *key)
{
    const char *what = key->parts[0];
    if (key->count < 2)
        return RECORD_UNKNOWN;
    if (text_equal(what, "subcloud"))
        return type_under_subcloud(key);
    if (text_equal(what, "rollout"))
        return key->count == 2 ? RECORD_ROLLOUT : key->count == 4 ? RECORD_STEP : RECORD_UNKNOWN;
    if (text_equal(what, "meta"))
        return meta_is_known(key->whole) ? RECORD_META : RECORD_UNKNOWN;
    return text_equal(what, "group")                  ? RECORD_GROUP
           : text_equal(what, "check")                ? RECORD_CHECK
           : text_equal(what, "event")                ? RECORD_EVENT
           : text_find(entry_record_names, what) >= 0 ? RECORD_ENTRY
                                                      : RECORD_UNKNOWN;
}

struct record_key record_key_read(const char *whole)
{
    struct record_key key = {.whole = whole};
    char *rest = xstrdup(whole);
    while (rest && key.count < KEY_PARTS_MAX)
        key.parts[key.count++] = strsep(&rest, "/");
    key.type = rest ? RECORD_UNKNOWN : type_of(&key);
    return key;
}

void record_key_fini(struct record_key *key)
{
    free(key->parts[0]);
}

/* The fleet, with the records of a batch so far laid over it. All that follows `core` is zero for a
 * record on its own. */
struct overlay {
    const struct core *core;
    json_t *groups, *rollouts; /* The last body by name, or null if that was a deletion. */
    bool deletes_group;

    /* The last record of each key. These may be very many, so nothing is allocated for each. */
    struct index subclouds, hosts;
    struct index emptied; /* Deletions of subclouds that were then made anew, with no hosts. */
};

static bool exists(const json_t *planned, const struct index *present, const char *name)
{
    const json_t *body = json_object_get(planned, name);
    return body ? !json_is_null(body) : present && index_find(present, name);
}

static bool has_group(const struct overlay *overlay, const char *name)
{
    return text_equal(name, DEFAULT_GROUP) ||
           exists(overlay->groups, &overlay->core->fleet.groups, name);
}

/* The record in `records` of that subcloud, or with `host` of that host of it; or NULL. */
static const struct record *find_record(const struct index *records, const char *subcloud,
                                        const char *host)
{
    if (records->count == 0)
        return NULL;
    char *key = host ? xasprintf(HOST_KEY, subcloud, host) : xasprintf(SUBCLOUD_KEY, subcloud);
    const struct record *record = index_find(records, key);
    free(key);
    return record;
}

static bool has_subcloud(const struct overlay *overlay, const char *name)
{
    const struct record *record = find_record(&overlay->subclouds, name, NULL);
    return record ? record->body != NULL
                  : index_find(&overlay->core->fleet.subclouds, name) != NULL;
}

static bool has_host(const struct overlay *overlay, const char *subcloud, const char *name)
{
    const struct record *record = find_record(&overlay->hosts, subcloud, name);
    const struct record *deletion = find_record(&overlay->emptied, subcloud, NULL);
    if (record || deletion)
        return record && record->body && (!deletion || deletion < record);
    const struct subcloud *present = index_find(&overlay->core->fleet.subclouds, subcloud);
    return present && index_find(&present->hosts, name);
}

static int check_owners(const struct overlay *overlay, const struct record_key *key, json_t *body,
                        struct error *err)
{
    const struct core *core = overlay->core;
    enum record_type type = key->type;
    const char *group = json_get_text_or(body, "group", DEFAULT_GROUP);
    if (type == RECORD_SUBCLOUD && body)
        return has_group(overlay, group) ? 0 : error_set(err, "there is no group \"%s\"", group);
    if (type == RECORD_STEP || (type == RECORD_ROLLOUT && !body))
        return exists(overlay->rollouts, &core->rollouts.all, key->parts[1])
                   ? 0
                   : error_set(err, "it belongs to no rollout");
    if (type < RECORD_SUBCLOUD || type == RECORD_ROLLOUT)
        return 0;
    if (!has_subcloud(overlay, key->parts[1]))
        return error_set(err, "there is no subcloud \"%s\"", key->parts[1]);
    bool needs_host = type > RECORD_HOST || (type == RECORD_HOST && !body);
    return !needs_host || has_host(overlay, key->parts[1], key->parts[3])
               ? 0
               : error_set(err, "its host is missing");
}

static int check_one(const struct overlay *overlay, const struct record_key *key, json_t *body,
                     struct error *err)
{
    if (key->type == RECORD_UNKNOWN)
        return error_set(err, "this release knows no such record");
    if (body && !json_is_object(body))
        return error_set(err, "it is not an object");
    if (key->type != RECORD_CHECK || !body)
        return check_owners(overlay, key, body, err);
    struct check_spec spec;
    if (check_spec_decode(body, &spec, err) < 0)
        return -1;
    check_spec_fini(&spec);
    return 0;
}

int record_check(const struct core *core, const char *key, json_t *body, struct error *err)
{
    struct record_key read = record_key_read(key);
    int rc = check_one(&(struct overlay){.core = core}, &read, body, err);
    record_key_fini(&read);
    return rc < 0 ? error_prefix(err, "the stored record %s", key) : 0;
}

/* Returns the earlier record of that key, or NULL. */
static const struct record *supersede(struct index *records, const struct record *record)
{
    const struct record *earlier = index_find(records, record->key);
    if (earlier)
        index_remove(records, earlier);
    index_add(records, (struct record *)record);
    return earlier;
}

static void add_to_overlay(struct overlay *overlay, const struct record_key *key,
                           const struct record *record)
{
    if (key->type == RECORD_GROUP) {
        json_put(overlay->groups, key->parts[1], json_incref(record->body));
        overlay->deletes_group |= !record->body;
    } else if (key->type == RECORD_ROLLOUT) {
        json_put(overlay->rollouts, key->parts[1], json_incref(record->body));
    } else if (key->type == RECORD_HOST) {
        supersede(&overlay->hosts, record);
    } else if (key->type == RECORD_SUBCLOUD) {
        const struct record *earlier = supersede(&overlay->subclouds, record);
        if (earlier && !earlier->body)
            supersede(&overlay->emptied, earlier);
    }
}

static int refuse_lost_group(const char *subcloud, const char *group, struct error *err)
{
    return error_set(err, "the subcloud %s would lose its group %s", subcloud, group);
}

/* A change may delete a group before it moves the subclouds, so this is for the end. */
int overlay_check_end(const struct overlay *overlay, struct error *err)
{
    if (!overlay->deletes_group)
        return 0;
    INDEX_FOREACH(const struct record, record, &overlay->subclouds) {
        const char *group = json_get_text_or(record->body, "group", DEFAULT_GROUP);
        if (!has_group(overlay, group))
            return refuse_lost_group(strchr(record->key, '/') + 1, group, err);
    }
    INDEX_FOREACH(const struct subcloud, subcloud, &overlay->core->fleet.subclouds) {
        if (!has_group(overlay, subcloud->spec.group) &&
            !find_record(&overlay->subclouds, subcloud->name, NULL))
            return refuse_lost_group(subcloud->name, subcloud->spec.group, err);
    }
    return 0;
}

struct overlay *overlay_new(const struct core *core)
{
    struct overlay *overlay = NEW(struct overlay);
    *overlay = (struct overlay){.core = core, .groups = json_object(), .rollouts = json_object()};
    return overlay;
}

int overlay_add(struct overlay *overlay, const struct record *record, struct error *err)
{
    struct record_key key = record_key_read(record->key);
    int rc = check_one(overlay, &key, record->body, err);
    if (rc == 0)
        add_to_overlay(overlay, &key, record);
    record_key_fini(&key);
    return rc < 0 ? error_prefix(err, "the record %s", record->key) : 0;
}

void overlay_free(struct overlay *overlay)
{
    if (!overlay)
        return;
    json_decref(overlay->groups);
    json_decref(overlay->rollouts);
    index_fini(&overlay->subclouds);
    index_fini(&overlay->hosts);
    index_fini(&overlay->emptied);
    free(overlay);
}
