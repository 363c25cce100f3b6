/* The one strategy: a rollout that is written down first, and started when it is applied.
 *
 *   note/dc-strategy   type, apply_type, stop_on_failure, extra (its type's own options),
 *                      request (for plan_rollout_start), subclouds (names as keys),
 *                      rollout (its id, once applied), created_at, updated_at */
#ifndef STARLINGX_DC_STRATEGY_H
#define STARLINGX_DC_STRATEGY_H
#include "core/core.h"

#define DC_STRATEGY_NOTE "dc-strategy"

struct dc_strategy_type {
    const char *name;
    const char *check_kind; /* It fixes every check of this kind. */
    const char *working;    /* What dcmanager calls a step that runs. */
    const char *const *options;
};

/* NULL with ERROR_INVALID for a type that is unknown, or not Muster's job. */
const struct dc_strategy_type *dc_strategy_type(const char *name, struct error *err);

extern const struct field dc_strategy_keys[];

/* The note for a body with those keys, or NULL. Adds to `change` what must change at once. */
json_t *dc_strategy_draft(const struct core *core, json_t *body, struct change *change,
                          struct error *err);

/* Start the note's rollout. The caller frees *id. */
int dc_strategy_start(const struct core *core, const json_t *note, const char *user,
                      struct change *change, char **id, struct error *err);

/* Hold the options that name a version, a release or a root CA against the check. Returns 1 if it
 * has changed what the check expects. */
int dc_target_apply(const struct check *check, const json_t *body, struct change *change,
                    struct error *err);

/* NULL before it is applied, and once the core has forgotten it. */
const struct rollout *dc_strategy_rollout(const struct core *core, const json_t *note);

const char *dc_strategy_state(const struct core *core, const json_t *note);

/* One subcloud's step, or NULL if it has none. */
json_t *dc_step_view(const struct core *core, const json_t *note, const char *subcloud);
#endif
