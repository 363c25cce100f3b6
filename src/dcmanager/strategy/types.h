/* The types of strategy, and the options that the CLIs of releases 8 to master send for each. */
#ifndef DCMANAGER_STRATEGY_TYPES_H
#define DCMANAGER_STRATEGY_TYPES_H
#include "core/core.h"

struct dc_strategy_type {
    const char *name;
    const char *check_kind; /* The strategy fixes every check of this kind. */
    const char *working;    /* What dcmanager calls a step that runs. */
    const char *const *options;
};

/* NULL with ERROR_INVALID for a type that is unknown, or not Muster's job. */
const struct dc_strategy_type *dc_strategy_type(const char *name, struct error *err);

extern const struct field dc_strategy_keys[]; /* Of the body that creates a strategy. */

/* Copy the type's own options from such a body to `extra`, and refuse those of other types. */
int dc_strategy_read_extra(const struct dc_strategy_type *type, const json_t *body, json_t *extra,
                           struct error *err);

/* What the strategy does, under the names that each release's CLI has for that. */
json_t *dc_strategy_view_extra(const json_t *note);
#endif
