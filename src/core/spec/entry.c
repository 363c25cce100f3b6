#include "core/spec/entry.h"

#include <stdlib.h>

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

void entries_fini(struct index *entries)
{
    INDEX_FOREACH(struct entry, entry, entries)
        entry_free(entry);
    index_fini(entries);
}
