/* A user's home folder. Whoever can write to a folder may plant links in it, so a home is first
 * located, and all below it is then reached through root_without_links(). */
#ifndef PROBES_USER_HOME_H
#define PROBES_USER_HOME_H
#include "probes/fs/root.h"

/* The path of a home with no symbolic link on the way, for the caller to free. The home need not
 * exist. Links are followed only if nobody but root can have changed any part of the way; any other
 * is an error. */
char *home_locate(const struct root *root, const char *home, struct error *err);

/* The outermost folder of a located home that is missing, for the caller to free; or NULL. */
char *home_first_missing(const struct root *root, const char *home);

/* What lies at and below a new folder: a list of [path, content], as in fs/file_state.h, with each
 * folder after all that it holds. */
json_t *home_take_stock(const struct root *root, const char *folder);

/* Remove what is still as in that list. Anything else stays, and so do the folders around it. */
int home_remove_stock(const struct root *root, json_t *stock, struct error *err);
#endif
