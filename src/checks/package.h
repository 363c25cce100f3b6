/* The spec and the facts of the kind `package`, which package.c describes. */
#ifndef CHECKS_PACKAGE_H
#define CHECKS_PACKAGE_H
#include "base/json.h"

/* Whether dpkg has begun to install or remove a copy, and has not finished. */
bool package_is_half_done(json_t *facts);

/* Refuse a bound spec whose name or terms make no sense. */
int package_spec_check(json_t *spec, struct error *err);

bool package_is_in_sync(json_t *spec, json_t *facts);
#endif
