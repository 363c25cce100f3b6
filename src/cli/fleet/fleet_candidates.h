/* Tells the fleet files in a folder from the YAML files that are content for hosts.
 *
 * A file is content if a fleet file's check names it, or a folder around it, as `source` or
 * `template`. Content may itself look like a fleet file, and what its checks name must count for
 * nothing. So the files that nobody names are fleet files, those that they name are content, those
 * that only content names are fleet files again, and so on. Names and order play no part. */
#ifndef CLI_FLEET_FLEET_CANDIDATES_H
#define CLI_FLEET_FLEET_CANDIDATES_H
#include "formats/yaml.h"

enum file_role { ROLE_UNDECIDED, ROLE_FLEET_FILE, ROLE_CONTENT };

struct candidate;

/* One `source` or `template`. */
struct naming {
    const struct candidate *owner;
    const char *check, *key;
    /* It has a variable, or takes in its own file, and so may name more than was meant. */
    bool is_wide;
};

struct candidate {
    char *path;
    char **places; /* As in struct yaml_find. */
    size_t place_count;
    char *fault;
    size_t folder;          /* Which of the arguments it was found in, from 1; 0 if it was one. */
    struct yaml_file *file; /* NULL if it could not be read, or has nothing of a fleet file. */
    enum file_role role;
    struct naming named_by; /* Of content. */
};

static inline const char *candidate_place(const struct candidate *candidate)
{
    return candidate->places[candidate->place_count - 1];
}

/* Give a role to each that has none. It fails for files that name each other. */
int candidates_decide(struct candidate *candidates, size_t count, struct error *err);

/* Put the file and line of the key before the text of `err`. Returns -1. */
int naming_blame(const struct naming *naming, struct error *err);
#endif
