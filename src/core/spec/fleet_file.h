/* A fleet file, as JSON, checked as far as it can be without the fleet. That is the slow part of
 * an apply, and safe on any thread. */
#ifndef CORE_SPEC_FLEET_FILE_H
#define CORE_SPEC_FLEET_FILE_H
#include "core/spec/entry.h"

enum section { SECTION_CHECKS, SECTION_GROUPS, SECTION_SUBCLOUDS, SECTION_POLICIES, SECTION_VARS };
#define SECTION_COUNT 5
#define HOSTS_SECTION "hosts" /* A key of each subcloud; and in a report, a section of its own. */
extern const char *const section_names[SECTION_COUNT + 1];

/* The most entries that a fleet can have, besides the built-in checks and the group `default`. A
 * change that would add more is refused. */
#define CHECKS_MAX 1000
#define GROUPS_MAX 10000
#define SUBCLOUDS_MAX 1000000
#define POLICIES_MAX 1000

#define APPLY_WARNINGS_MAX 20 /* Of each sort. Further ones are left out. */

struct fleet_file {
    struct {
        bool present;         /* Even if empty: pruning then deletes all of it. */
        struct index entries; /* Of struct entry, each with a canonical spec. */
        json_t *deleted;      /* Only in a revert: the names to delete, as keys. */
    } sections[SECTION_COUNT];
    json_t *hosts; /* {SUBCLOUD: {HOST: its canonical spec}}, for each subcloud that has `hosts`. */
    json_t *warnings; /* Sentences. */

    /* The file stands for the fleet as it was after `revision`; see plan/revert.h. It creates no
     * subcloud and no host. */
    bool reverts;
    uint64_t revision;
};

struct fleet_file *fleet_file_new(void); /* With no section. */

/* Check a document and make its specs canonical. On failure returns NULL, and err->pointer leads to
 * the mistake, such as "/checks/motd/mode". */
struct fleet_file *fleet_file_read(json_t *document, struct error *err);
void fleet_file_free(struct fleet_file *file);

/* Whether applying the file deletes an entry that the fleet has. */
bool fleet_file_deletes(const struct fleet_file *file, bool prune, enum section section,
                        const char *name);

const char *section_noun(enum section section);        /* "check" */
const char *section_record_name(enum section section); /* The start of its records' keys. */

/* The section of the entry that a record is, with *name pointing into the key; or -1. */
int section_of_record(const char *key, const char **name);

/* Put "check NAME: " before the error, and its pointer within that entry. Returns -1. */
int section_blame_entry(enum section section, const char *name, struct error *err);

/* Whether every fleet has an entry of this name, declared or not. */
bool section_has_built_in(enum section section, const char *name);
size_t section_built_in_count(enum section section);

/* Refuse a section with too many entries. `count` includes the built-in ones. */
int section_size_validate(enum section section, size_t count, struct error *err);
#endif
