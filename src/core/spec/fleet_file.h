/* A fleet file, as JSON, checked as far as it can be without the fleet. That is the slow part of
 * an apply, and safe on any thread. */
#ifndef CORE_SPEC_FLEET_FILE_H
#define CORE_SPEC_FLEET_FILE_H
#include "core/spec/entry.h"

enum section { SECTION_CHECKS, SECTION_GROUPS, SECTION_SUBCLOUDS, SECTION_POLICIES };
#define SECTION_COUNT 4
extern const char *const section_names[SECTION_COUNT + 1];

/* The most entries that a fleet can have, besides the built-in checks and the group `default`. A
 * change that would add more is refused. */
#define CHECKS_MAX 1000
#define GROUPS_MAX 10000
#define SUBCLOUDS_MAX 1000000
#define POLICIES_MAX 1000

struct fleet_file {
    struct {
        bool present;         /* Even if empty: pruning then deletes all of it. */
        struct index entries; /* Of struct entry, each with a canonical spec. */
    } sections[SECTION_COUNT];
};

/* Check a document and make its specs canonical. On failure returns NULL, and err->pointer leads to
 * the mistake, such as "/checks/motd/mode". */
struct fleet_file *fleet_file_read(json_t *document, struct error *err);
void fleet_file_free(struct fleet_file *file);

const char *section_noun(enum section section); /* "check": also the start of its records' keys. */

/* Whether every fleet has an entry of this name, declared or not. */
bool section_has_built_in(enum section section, const char *name);

/* Refuse a section with too many entries. `count` includes the built-in ones. */
int section_size_validate(enum section section, size_t count, struct error *err);
#endif
