/* The folders that `purge` must never be aimed at, since a host cannot live without what others
 * have put there. */
#ifndef CHECKS_SYSTEM_FOLDERS_H
#define CHECKS_SYSTEM_FOLDERS_H
#include <stdbool.h>

/* Absolute paths, some with the wildcards of fnmatch(), then NULL. */
extern const char *const system_folders[];

/* Goes by the text alone, in any spelling. `path` is absolute and has no "..". */
bool path_is_system_folder(const char *path);
#endif
