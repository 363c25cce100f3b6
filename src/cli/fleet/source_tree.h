/* Reads the folder that the `source` of a `directory` check names, for the controller, which cannot
 * see it. checks/directory_tree.h describes the result. */
#ifndef CLI_FLEET_SOURCE_TREE_H
#define CLI_FLEET_SOURCE_TREE_H
#include "base/json.h"

/* Add the folder at `path`, which the check knows as `source`, to the check's `tree` and `sources`.
 * The second must be there already. `local_files` gains the SHA-256 of each file by its local path.
 * If `path` is no folder, this does nothing.
 *
 * .git and editors' backup files are passed over. A link that leaves the folder, a special file and
 * a name that is not UTF-8 are refused. */
int source_tree_add(json_t *check, const char *path, const char *source, json_t *local_files,
                    struct error *err);
#endif
