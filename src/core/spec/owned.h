/* The things whose state a check dictates: paths, and the names of packages and the like. */
#ifndef CORE_SPEC_OWNED_H
#define CORE_SPEC_OWNED_H
#include "checks/check.h"

/* A new list of what the spec dictates, tidied. The spec may or may not be bound. */
json_t *owned_things(const struct check_kind *kind, json_t *spec);

/* Whether two such texts may be equal once they are expanded. */
bool owned_may_be_same(const char *a, const char *b);

/* Whether `path` may lie within the folder, once both are expanded. */
bool owned_may_contain(const char *folder, const char *path);

/* Whether a check of this kind, with these owned_things(), may cover `thing` on some host. */
bool owned_may_cover(const struct check_kind *kind, json_t *things, const char *thing);
#endif
