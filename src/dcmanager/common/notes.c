#include "dcmanager/common/notes.h"

#include <stdlib.h>
#include <string.h>

#include "api/frame/slice.h"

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

const struct index *dc_objects(const struct fleet *fleet, enum dc_kind kind)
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

/* The name of the object that a note is about; NULL at the end of that kind's notes. */
static const char *noted_name(const struct fleet *fleet, enum dc_kind kind, size_t position)
{
    const char *prefix = kinds[kind].prefix;
    const struct entry *note =
        position < fleet->notes.count ? index_at(&fleet->notes, position) : NULL;
    return note && text_starts_with(note->name, prefix) ? note->name + strlen(prefix) : NULL;
}

/* A pass over the objects of one kind and their notes, side by side. No other change is made while
 * a plan is unfinished, so these positions hold. */
struct numbering {
    enum dc_kind kind;
    size_t object, note;
};

static struct numbering numbering_of(const struct fleet *fleet, enum dc_kind kind)
{
    return (struct numbering){.kind = kind, .note = index_after(&fleet->notes, kinds[kind].prefix)};
}

/* Returns false at the end of the pass. */
static bool number_next(struct numbering *pass, const struct fleet *fleet, struct change *change)
{
    const struct index *objects = dc_objects(fleet, pass->kind);
    const char *name =
        pass->object < objects->count ? name_of(index_at(objects, pass->object)) : NULL;
    const char *noted = noted_name(fleet, pass->kind, pass->note);
    if (!name && !noted)
        return false;
    int order = !name ? 1 : !noted ? -1 : strcmp(name, noted);
    if (order < 0)
        put_new(fleet, change, pass->kind, name);
    else if (order > 0)
        dc_note_delete(change, pass->kind, noted);
    pass->object += order <= 0;
    pass->note += order >= 0;
    return true;
}

int dc_plan_numbers(struct request *request, const struct core *core, struct change *change,
                    struct error *err)
{
    (void)err;
    const struct fleet *fleet = core_fleet(core);
    struct numbering *pass = request->prepared;
    if (!pass) {
        pass = NEW(struct numbering);
        *pass = numbering_of(fleet, DC_SUBCLOUD);
        request_keep_prepared(request, pass, free);
    }
    do {
        if (number_next(pass, fleet, change))
            continue;
        if (pass->kind == DC_GROUP)
            return 0;
        *pass = numbering_of(fleet, DC_GROUP);
    } while (!slice_is_over(request));
    return PLAN_UNFINISHED;
}

static const void *find_by_id(const struct fleet *fleet, enum dc_kind kind, const char *reference)
{
    struct error not_a_number;
    int64_t id;
    if (text_to_count(reference, 1, INT32_MAX, &id, &not_a_number) < 0)
        return NULL;
    if (kind == DC_GROUP && id == DEFAULT_GROUP_ID)
        return index_find(&fleet->groups, DEFAULT_GROUP);
    const char *name;
    for (size_t i = numbering_of(fleet, kind).note; (name = noted_name(fleet, kind, i)); i++) {
        const struct entry *note = index_at(&fleet->notes, i);
        if (json_get_int(note->body, "id", 0) == id)
            return index_find(dc_objects(fleet, kind), name);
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
