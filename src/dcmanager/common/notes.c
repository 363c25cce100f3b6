#include "dcmanager/common/notes.h"

#include <stdlib.h>
#include <string.h>

#define LAST_IDS "dc-last-ids"
#define DEFAULT_GROUP_ID 1
#define DEFAULT_GROUP_NAME "Default"

static const struct {
    const char *noun, *prefix;
    int64_t reserved_ids;
} kinds[] = {
    [DC_SUBCLOUD] = {"subcloud", "dc-subcloud:", 0},
    [DC_GROUP] = {"group", "dc-group:", DEFAULT_GROUP_ID},
};

static const struct index *objects_of(const struct fleet *fleet, enum dc_kind kind)
{
    return kind == DC_GROUP ? &fleet->groups : &fleet->subclouds;
}

static const char *name_of(const void *object)
{
    return *(const char *const *)object; /* As in every index. */
}

json_t *dc_note(const struct fleet *fleet, enum dc_kind kind, const char *name)
{
    char *full = xasprintf("%s%s", kinds[kind].prefix, name);
    const struct entry *note = index_find(&fleet->notes, full);
    free(full);
    return note ? note->body : NULL;
}

static bool is_default_group(enum dc_kind kind, const char *name)
{
    return kind == DC_GROUP && text_equal(name, DEFAULT_GROUP);
}

int64_t dc_id(const struct fleet *fleet, enum dc_kind kind, const char *name)
{
    return is_default_group(kind, name) ? DEFAULT_GROUP_ID
                                        : json_get_int(dc_note(fleet, kind, name), "id", 0);
}

/* The counters as the change will leave them. */
static json_t *last_ids(const struct fleet *fleet, struct change *change)
{
    for (size_t i = 0; i < change->batch.count; i++) {
        if (text_equal(change->batch.records[i].key, "note/" LAST_IDS))
            return change->batch.records[i].body;
    }
    const struct entry *stored = index_find(&fleet->notes, LAST_IDS);
    json_t *ids = stored ? json_copy(stored->body) : json_object();
    batch_put(&change->batch, ids, DC_NOTE_KEY, LAST_IDS);
    return ids;
}

static json_t *put(struct change *change, enum dc_kind kind, const char *name, json_t *note)
{
    batch_put(&change->batch, note, DC_NOTE_KEY "%s", kinds[kind].prefix, name);
    return note;
}

static json_t *put_new(const struct fleet *fleet, struct change *change, enum dc_kind kind,
                       const char *name)
{
    json_t *note = json_pack("{so}", "created_at", json_time(change->now.wall_ms));
    if (!is_default_group(kind, name)) {
        json_t *ids = last_ids(fleet, change);
        int64_t id = json_get_int(ids, kinds[kind].noun, kinds[kind].reserved_ids) + 1;
        json_put_int(ids, kinds[kind].noun, id);
        json_put_int(note, "id", id);
    }
    return put(change, kind, name, note);
}

void dc_note_ensure(const struct fleet *fleet, struct change *change, enum dc_kind kind,
                    const char *name)
{
    if (!dc_note(fleet, kind, name))
        put_new(fleet, change, kind, name);
}

json_t *dc_note_edit(const struct fleet *fleet, struct change *change, enum dc_kind kind,
                     const char *old_name, const char *name)
{
    json_t *old = old_name ? dc_note(fleet, kind, old_name) : NULL;
    if (!old)
        return put_new(fleet, change, kind, name);
    if (!text_equal(old_name, name))
        dc_note_delete(change, kind, old_name);
    json_t *note = json_copy(old);
    json_put(note, "updated_at", json_time(change->now.wall_ms));
    return put(change, kind, name, note);
}

void dc_note_delete(struct change *change, enum dc_kind kind, const char *name)
{
    batch_delete(&change->batch, DC_NOTE_KEY "%s", kinds[kind].prefix, name);
}

int dc_plan_numbers(struct request *request, const struct core *core, struct change *change,
                    struct error *err)
{
    (void)request, (void)err;
    const struct fleet *fleet = core_fleet(core);
    for (enum dc_kind kind = DC_SUBCLOUD; kind <= DC_GROUP; kind++) {
        const struct index *objects = objects_of(fleet, kind);
        for (size_t i = 0; i < objects->count; i++)
            dc_note_ensure(fleet, change, kind, name_of(index_at(objects, i)));
    }
    INDEX_FOREACH(const struct entry, note, &fleet->notes) {
        for (enum dc_kind kind = DC_SUBCLOUD; kind <= DC_GROUP; kind++) {
            if (text_starts_with(note->name, kinds[kind].prefix) &&
                !index_find(objects_of(fleet, kind), note->name + strlen(kinds[kind].prefix)))
                batch_delete(&change->batch, DC_NOTE_KEY, note->name);
        }
    }
    return 0;
}

static const void *find_by_id(const struct fleet *fleet, enum dc_kind kind, const char *reference)
{
    struct error not_a_number;
    int64_t id;
    if (text_to_count(reference, 1, INT32_MAX, &id, &not_a_number) < 0)
        return NULL;
    const struct index *objects = objects_of(fleet, kind);
    for (size_t i = 0; i < objects->count; i++) {
        if (dc_id(fleet, kind, name_of(index_at(objects, i))) == id)
            return index_at(objects, i);
    }
    return NULL;
}

const struct subcloud *dc_find_subcloud(const struct fleet *fleet, const char *reference,
                                        struct error *err)
{
    const struct subcloud *subcloud = find_by_id(fleet, DC_SUBCLOUD, reference);
    return subcloud ? subcloud : fleet_subcloud(fleet, reference, err);
}

const struct group *dc_find_group(const struct fleet *fleet, const char *reference,
                                  struct error *err)
{
    const struct group *group = find_by_id(fleet, DC_GROUP, reference);
    if (text_equal(reference, DEFAULT_GROUP_NAME) && !index_find(&fleet->groups, reference))
        reference = DEFAULT_GROUP;
    return group ? group : fleet_group(fleet, reference, err);
}

int dc_name_check(enum dc_kind kind, const char *name, struct error *err)
{
    static const char *const regions[] = {"RegionOne", "SystemController", NULL};
    if (name_check(kinds[kind].noun, name, err) < 0)
        return -1;
    if (!name[strspn(name, "0123456789")])
        return error_invalid(err, "the name %s would be taken for an id; add a letter", name);
    if (kind == DC_GROUP ? text_equal(name, DEFAULT_GROUP_NAME) : text_find(regions, name) >= 0)
        return error_invalid(err, "the name %s is reserved; choose another", name);
    return 0;
}

const char *dc_group_name(const struct group *group)
{
    return is_default_group(DC_GROUP, group->name) ? DEFAULT_GROUP_NAME : group->name;
}

static int compare_ids(const void *a, const void *b)
{
    int64_t left = ((const struct dc_numbered *)a)->id, right = ((const struct dc_numbered *)b)->id;
    return (left > right) - (left < right);
}

struct dc_numbered *dc_in_order(const struct fleet *fleet, enum dc_kind kind)
{
    const struct index *objects = objects_of(fleet, kind);
    struct dc_numbered *list = xcalloc(objects->count + 1, sizeof(*list));
    for (size_t i = 0; i < objects->count; i++)
        list[i] = (struct dc_numbered){dc_id(fleet, kind, name_of(index_at(objects, i))),
                                       index_at(objects, i)};
    qsort(list, objects->count, sizeof(*list), compare_ids);
    return list;
}
