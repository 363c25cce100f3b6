/* Expanding the variables ${address}, ${subcloud}, ${host} and ${labels.KEY} in a spec's texts.
 * `$${` stands for a plain `${`. */
#ifndef CORE_SPEC_EXPAND_H
#define CORE_SPEC_EXPAND_H
#include "core/spec/selector.h"

/* Whether any string in `value`, a string or nested lists of them, holds "${". */
bool expand_is_needed(json_t *value);

/* A new reference to `value` with its strings expanded; NULL if a variable is unknown or has no
 * value for this target, or if one list's strings outgrow a message to an agent. With no target,
 * only the names of the variables are checked. */
json_t *expand(json_t *value, const struct target_info *target, struct error *err);

/* Refuse a value whose variables are unknown or malformed. */
int expand_check(json_t *value, struct error *err);
#endif
