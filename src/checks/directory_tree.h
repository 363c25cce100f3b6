/* The tree that a `directory` check wants, and how one entry of a host's tree compares with it. The
 * judge and the fix both go by this.
 *
 * The key `tree` lists each folder that `source` may name, and all that is in it:
 *   {"till.d": {"a.conf": "file", "bin": "folder", "bin/run": "executable", "b": "link a.conf"}}
 * The key `sources` has the digest of each of those files, as "till.d/a.conf".
 *
 * A bound spec has only its own tree, as `entries`. These go by their paths within the folder:
 *   type        "file", "directory" or "link"
 *   sha256      of a file
 *   executable  true for a file that is
 *   target      of a link */
#ifndef CHECKS_DIRECTORY_TREE_H
#define CHECKS_DIRECTORY_TREE_H
#include "base/json.h"

#define TREE_FILE "file"
#define TREE_EXECUTABLE "executable"
#define TREE_FOLDER "folder"
#define TREE_LINK "link " /* The target follows. */

/* One source folder must fit in the facts and in a fix's input, with room left for strays. More is
 * refused. The bytes are those of its listing in `tree`, as JSON. */
#define TREE_ENTRIES_MAX 2000
#define TREE_BYTES_MAX (256 << 10)
#define TREE_DEPTH_MAX 32

/* Refuse a `tree` that is malformed or too large, or has a file that `sources` lacks. */
int tree_validate(json_t *tree, json_t *sources, struct error *err);

/* Refuse a link at `name`, a path within a tree, unless its target is sure to lie in that tree. */
int tree_check_link(const char *name, const char *target, struct error *err);

/* The `entries` for one folder of a valid `tree`, or NULL if it has no such folder. */
json_t *tree_bind(json_t *tree, json_t *sources, const char *folder);

/*
 * Below, `wanted` is one of a bound spec's entries. `seen` is one of the facts' entries, as
 * checks/directory.c describes them, or NULL if the host has nothing there.
 */

bool tree_entry_is(const json_t *entry, const char *type);

/* Whether the type is right, and the content or the target. */
bool tree_has_content(const json_t *wanted, const json_t *seen);

/* The mode that a file should have. `file_mode` may be NULL. */
unsigned tree_file_mode(const json_t *wanted, const json_t *seen, const char *file_mode);
bool tree_has_mode(const json_t *wanted, const json_t *seen, const char *file_mode);

/* The key of its owner in the facts' "owners". */
struct phrase tree_owner_key(const json_t *seen);

/* Whether this is a mount point, or a folder on the way to one. `purge` leaves those alone. */
bool tree_entry_is_pinned(const json_t *seen);
#endif
