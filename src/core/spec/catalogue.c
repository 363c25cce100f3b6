#include "core/spec/catalogue.h"

#include <stdlib.h>

#include "base/duration.h"
#include "core/spec/entry.h"

json_t *catalogue_find(const struct index *catalogues, const char *name)
{
    const struct entry *entry = index_find(catalogues, name);
    return entry ? entry->body : NULL;
}

json_t *catalogue_find_deleted(const struct index *catalogues, const char *name)
{
    char *record_name = xasprintf("%s" CATALOGUE_DELETED_SUFFIX, name);
    json_t *deleted = catalogue_find(catalogues, record_name);
    free(record_name);
    return deleted;
}

static void forget_oldest(json_t *deleted)
{
    const char *id, *oldest = NULL;
    int64_t oldest_wall_ms = NEVER;
    json_t *note;
    json_object_foreach(deleted, id, note) {
        if (json_get_int(note, "wall_ms", 0) <= oldest_wall_ms) {
            oldest_wall_ms = json_get_int(note, "wall_ms", 0);
            oldest = id;
        }
    }
    json_object_del(deleted, oldest);
}

json_t *catalogue_note_deletions(json_t *deleted, json_t *before, json_t *after, int64_t wall_ms)
{
    json_t *next = json_object(), *value;
    const char *id;
    json_object_foreach(deleted, id, value) {
        if (!json_object_get(after, id))
            json_object_set(next, id, value);
    }
    json_object_foreach(before, id, value) {
        if (json_object_get(after, id))
            continue;
        if (json_object_size(next) >= CATALOGUE_DELETED_MAX)
            forget_oldest(next);
        json_put(next, id, json_pack("{sI}", "wall_ms", (json_int_t)wall_ms));
    }
    return next;
}

json_t *catalogue_active(json_t *catalogue)
{
    json_t *active = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (!json_get_flag(item, "dormant"))
            json_object_set(active, id, item);
    }
    return active;
}

bool catalogue_varies(json_t *catalogue)
{
    const char *id;
    json_t *item;
    json_object_foreach(catalogue, id, item) {
        if (json_get_text(item, "select"))
            return true;
    }
    return false;
}

static bool selects(json_t *item, const struct target_info *target)
{
    struct error ignored;
    struct selector *selector;
    bool selected = selector_parse(json_get_text(item, "select"), &selector, &ignored) == 0 &&
                    selector_matches(selector, target);
    selector_free(selector);
    return selected;
}

json_t *catalogue_bind(json_t *catalogue, const struct target_info *target)
{
    json_t *bound = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        json_t *copy = json_copy(item);
        json_object_del(copy, "select");
        json_put_flag(copy, "selected", selects(item, target));
        json_put(bound, id, copy);
    }
    return bound;
}

void catalogue_list_selected(struct buf *out, json_t *catalogue, const struct target_info *target)
{
    const char *id;
    json_t *item;
    json_object_foreach(catalogue, id, item) {
        if (json_get_text(item, "select"))
            buf_add_char(out, selects(item, target) ? '+' : '-');
    }
}
