/* The fleet files of one `muster apply`: those that it was given, and those in the given folders.
 */
#ifndef CLI_FLEET_FLEET_FILES_H
#define CLI_FLEET_FLEET_FILES_H
#include "cli/fleet/fleet_sections.h"

/* Of all the files together. Further warnings are left out. */
#define FLEET_WARNINGS_MAX 20

struct fleet_input {
    char *path;
    struct yaml_file *file;
};

struct fleet_files {
    struct fleet_input *inputs; /* In the order given, each file once. */
    size_t count;
    json_t *warnings; /* Texts to show, also after a failure. */
};

/* Load `paths`, a list of files, folders and "-". What a folder's files leave out will be deleted
 * if `prunes`, so a file that may be missing by accident is then refused rather than warned of.
 * Call fleet_files_fini() either way. */
int fleet_files_load(struct fleet_files *files, const json_t *paths, bool prunes,
                     struct error *err);
void fleet_files_fini(struct fleet_files *files);

/* The first file with the entry that `pointer` leads into, or with the section if it leads no
 * further; or NULL. The pointer is not empty. */
const struct yaml_file *fleet_files_find(const struct fleet_files *files, const char *pointer);

/* Put the file and line of err->pointer before the error's text, if it lies in one of the files. */
void fleet_files_blame(const struct fleet_files *files, struct error *err);
#endif
