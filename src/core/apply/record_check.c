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

/* The fleet, with the records of a batch so far laid over it. Each of these objects has the last
 * body by name, or null if that was a deletion; all are NULL for a record on its own. */
struct overlay {
    const struct core *core;
    json_t *groups, *subclouds, *rollouts;
    json_t *hosts;   /* By subcloud, then by name. */
    json_t *emptied; /* Subclouds that were deleted, and so have lost their hosts. */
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

static bool has_host(const struct overlay *overlay, const char *subcloud, const char *name)
{
    const struct subcloud *present = json_object_get(overlay->emptied, subcloud)
                                         ? NULL
                                         : index_find(&overlay->core->fleet.subclouds, subcloud);
    return exists(json_object_get(overlay->hosts, subcloud), present ? &present->hosts : NULL,
                  name);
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
    if (!exists(overlay->subclouds, &core->fleet.subclouds, key->parts[1]))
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

static void add_to_overlay(struct overlay *overlay, const struct record_key *key, json_t *body)
{
    const char *name = key->parts[1];
    if (key->type == RECORD_GROUP) {
        json_put(overlay->groups, name, json_incref(body));
    } else if (key->type == RECORD_ROLLOUT) {
        json_put(overlay->rollouts, name, json_incref(body));
    } else if (key->type == RECORD_HOST) {
        json_put(json_object_within(overlay->hosts, name), key->parts[3], json_incref(body));
    } else if (key->type == RECORD_SUBCLOUD) {
        json_put(overlay->subclouds, name, json_incref(body));
    }
    if (key->type == RECORD_SUBCLOUD && !body) {
        json_object_del(overlay->hosts, name);
        json_put_flag(overlay->emptied, name, true);
    }
}

static int check_group_of(const struct overlay *overlay, const char *subcloud, json_t *body,
                          struct error *err)
{
    const char *group = json_get_text_or(body, "group", DEFAULT_GROUP);
    if (json_is_null(body) || has_group(overlay, group))
        return 0;
    return error_set(err, "the subcloud %s would lose its group %s", subcloud, group);
}

/* A change may delete a group before it moves the subclouds, so this is for the end. */
int overlay_check_end(const struct overlay *overlay, struct error *err)
{
    if (json_object_size(overlay->groups) == 0)
        return 0;
    const char *name;
    json_t *body;
    json_object_foreach(overlay->subclouds, name, body) {
        if (check_group_of(overlay, name, body, err) < 0)
            return -1;
    }
    INDEX_FOREACH(const struct subcloud, subcloud, &overlay->core->fleet.subclouds) {
        if (!json_object_get(overlay->subclouds, subcloud->name) &&
            check_group_of(overlay, subcloud->name, subcloud->spec.json, err) < 0)
            return -1;
    }
    return 0;
}

struct overlay *overlay_new(const struct core *core)
{
    struct overlay *overlay = NEW(struct overlay);
    *overlay = (struct overlay){core,          json_object(), json_object(),
                                json_object(), json_object(), json_object()};
    return overlay;
}

int overlay_add(struct overlay *overlay, const struct record *record, struct error *err)
{
    struct record_key key = record_key_read(record->key);
    int rc = check_one(overlay, &key, record->body, err);
    if (rc == 0)
        add_to_overlay(overlay, &key, record->body);
    record_key_fini(&key);
    return rc < 0 ? error_prefix(err, "the record %s", record->key) : 0;
}

void overlay_free(struct overlay *overlay)
{
    if (!overlay)
        return;
    json_decref(overlay->groups);
    json_decref(overlay->subclouds);
    json_decref(overlay->rollouts);
    json_decref(overlay->hosts);
    json_decref(overlay->emptied);
    free(overlay);
}
