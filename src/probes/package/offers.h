/* Choosing among the versions of a package that the host's repositories offer, and wording
 * why a check cannot be met. */
#ifndef PROBES_PACKAGE_OFFERS_H
#define PROBES_PACKAGE_OFFERS_H
#include "base/json.h"
#include "checks/values/version.h"

/* `offers` is a list of objects, each with a "version" and perhaps a "priority". Returns the one,
 * borrowed, that meets the terms of `spec` and has the highest priority and then the highest
 * version. If there is none, the error says which there are. A negative priority rules one out. */
json_t *offers_choose(json_t *offers, json_t *spec, enum version_rules rules, struct error *err);

/* "a, b, c and 7 more", of the keys of an object. */
struct name_list {
    char text[400];
};
struct name_list name_list(json_t *names);

/* Fail because meeting `spec` would take with it the packages that are the keys of `removed`. */
int refuse_removals(json_t *spec, json_t *removed, struct error *err);
#endif
