/* Files that one file names relative to itself. */
#ifndef CLI_CLIENT_RELATIVE_PATH_H
#define CLI_CLIENT_RELATIVE_PATH_H

/* The path of `name` in the folder of `file`, which the caller frees. It always ends with `name`.
 * Standard input and pipes count as lying in the current folder. */
char *path_beside(const char *file, const char *name);
#endif
