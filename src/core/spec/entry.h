/* A JSON object with a name: an entry of a fleet file, or a record that the core only keeps. */
#ifndef CORE_SPEC_ENTRY_H
#define CORE_SPEC_ENTRY_H
#include "base/index.h"
#include "base/json.h"

struct entry {
    char *name;
    json_t *body;
};

struct entry *entry_new(const char *name, json_t *body); /* Takes over `body`. */
void entry_free(struct entry *entry);

/* Fill an empty index with an entry for each member of `bodies`. */
void entries_fill(struct index *entries, json_t *bodies);
void entries_fini(struct index *entries); /* Frees the entries too. */
#endif
