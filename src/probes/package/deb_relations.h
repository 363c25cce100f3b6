/* Reading the fields in which Debian packages name each other, such as "a (>= 1) | b, c:any".
 * Packages are objects as in dpkg_list(). Architectures are not told apart. */
#ifndef PROBES_PACKAGE_DEB_RELATIONS_H
#define PROBES_PACKAGE_DEB_RELATIONS_H
#include "base/json.h"

bool deb_relations_name(const char *field, const char *name);

/* `changes` is {KEY: change}, as in changes.h. Returns the key, borrowed, of a package that is not
 * among them, and has a dependency that is met now but would not be if they went back; or NULL. */
const char *deb_find_dependant(json_t *installed, json_t *changes);
#endif
