/* The one strategy: a rollout that is written down first, and started when it is applied.
 *
 *   note/dc-strategy   type, apply_type, stop_on_failure, extra (its type's own options),
 *                      request (for plan_rollout_start), subclouds (names as keys),
 *                      replaced ({CHECK: {version, next_rollout}}, from before --to-version),
 *                      rollout (its id, once applied), created_at, updated_at */
#ifndef DCMANAGER_STRATEGY_STRATEGY_H
#define DCMANAGER_STRATEGY_STRATEGY_H
#include "core/core.h"

#define DC_STRATEGY_NOTE "dc-strategy"
#define DC_NO_PRESTAGE                                                                            \
    "Muster does not prestage images. To send patches ahead, run `muster rollout start patching " \
    "--prestage`"

struct dc_strategy_type {
    const char *name;
    const char *check_kind; /* It fixes every check of this kind. */
    const char *working;    /* What dcmanager calls a step that runs. */
    const char *const *options;
};

/* NULL with ERROR_INVALID for a type that is unknown, or not Muster's job. */
const struct dc_strategy_type *dc_strategy_type(const char *name, struct error *err);

extern const struct field dc_strategy_keys[];

/* Copy the type's own options from a body with those keys to `extra`, and refuse any others'. */
int dc_strategy_read_extra(const struct dc_strategy_type *type, const json_t *body, json_t *extra,
                           struct error *err);

/* What the strategy does, under the names of each release's CLI. */
json_t *dc_strategy_view_extra(const json_t *note);

/* The note for a body with those keys, or NULL. Adds to `change` what must change at once. */
json_t *dc_strategy_draft(const struct core *core, json_t *body, struct change *change,
                          struct error *err);

/* Start the note's rollout, if that would still do what its options say. The caller frees *id. */
int dc_strategy_start(const struct core *core, const json_t *note, const char *user,
                      struct change *change, char **id, struct error *err);

/* dcmanager names a strategy's goal in its options, `extra`, while Muster keeps it in the checks.
 * The functions named "check" refuse a goal that is not the check's. All of these do nothing for a
 * strategy without the options in question. `subclouds` has the chosen ones as its keys. */

/* Whether the subcloud is behind on the patch that is named, or can take the release. */
bool dc_patches_concern(const struct subcloud *subcloud, const struct check *check, json_t *extra);
int dc_patches_check(const struct fleet *fleet, const struct check *check, const json_t *extra,
                     const json_t *subclouds, struct error *err);

int dc_root_check(const struct fleet *fleet, const struct check *check, const json_t *extra,
                  const json_t *subclouds, struct error *err);

/* A new object with the site options for the root CA that these checks (names) have made. */
json_t *dc_root_options(const struct fleet *fleet, const json_t *extra, const json_t *checks);

/* Adds the check to `replaced` if it expected another version. `version` may be NULL. */
int dc_version_set(const struct core *core, const struct check *check, const char *version,
                   json_t *replaced, struct change *change, struct error *err);
int dc_version_check(const struct check *check, const char *version, struct error *err);

/* Put back each version that nobody has changed or acted on since. Returns whether there was one.
 */
bool dc_version_restore(const struct core *core, const json_t *note, struct change *change);

/* Refuse if one of these subclouds (the keys) has agents, and options that only VIM can honour. */
int dc_options_check(const struct fleet *fleet, const json_t *subclouds, struct error *err);

/* Give a rollout's request what `strategy-config` says of these subclouds (the keys). Each
 * StarlingX one also gets the site options `shared`. */
void dc_options_put(const struct fleet *fleet, json_t *subclouds, json_t *shared, json_t *request);

/* NULL before it is applied, and once the core has forgotten it. */
const struct rollout *dc_strategy_rollout(const struct core *core, const json_t *note);

const char *dc_strategy_state(const struct core *core, const json_t *note);

/* One subcloud's step, or NULL if it has none. */
json_t *dc_step_view(const struct core *core, const json_t *note, const char *subcloud);
#endif
