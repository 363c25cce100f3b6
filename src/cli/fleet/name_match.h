/* The files that a check's `source` or `template` may name, whatever its variables come to hold. */
#ifndef CLI_FLEET_NAME_MATCH_H
#define CLI_FLEET_NAME_MATCH_H
#include <glob.h>
#include <stdbool.h>

struct name_matches {
    char *path;           /* What was looked for, with its variables. */
    glob_t found;         /* Paths of any type, sorted. */
    size_t folder_length; /* What follows this much of each path is the name after expansion. */
};

/* Look for `name` beside `file`, reading each variable as a star. */
void name_matches_find(struct name_matches *matches, const char *file, const char *name);
void name_matches_fini(struct name_matches *matches);

bool name_has_variable(const char *name);
#endif
