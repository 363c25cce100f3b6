#include "core/spec/entry.h"

#include <stdlib.h>
#include <string.h>

struct entry *entry_new(const char *name, json_t *body)
{
    struct entry *entry = NEW(struct entry);
    *entry = (struct entry){.name = xstrdup(name), .body = body};
    return entry;
}

void entry_free(struct entry *entry)
{
    json_decref(entry->body);
    free(entry->name);
    free(entry);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct entry *const *)a)->name, (*(struct entry *const *)b)->name);
}

/* An index grows fastest in order of name. */
void entries_fill(struct index *entries, json_t *bodies)
{
    struct entry **sorted = xcalloc(json_object_size(bodies), sizeof(struct entry *));
    size_t count = 0;
    const char *name;
    json_t *body;
    json_object_foreach(bodies, name, body)
        sorted[count++] = entry_new(name, json_incref(body));
    qsort(sorted, count, sizeof(struct entry *), by_name);
    for (size_t i = 0; i < count; i++)
        index_add(entries, sorted[i]);
    free(sorted);
}

void entries_fini(struct index *entries)
{
    INDEX_FOREACH(struct entry, entry, entries)
        entry_free(entry);
    index_fini(entries);
}
