/* What an operator may declare about a policy: how a rollout is paced, and what a changed host must
 * prove. A rollout's record has the same keys. The functions follow the pattern that group_spec.h
 * describes. */
#ifndef CORE_SPEC_POLICY_SPEC_H
#define CORE_SPEC_POLICY_SPEC_H
#include "core/spec/check_spec.h"
#include "core/spec/share.h"

#define DEFAULT_POLICY "default" /* It serves each rollout of an operator's that names none. */

/* Everything is borrowed from the JSON that it was decoded from. */
struct policy {
    json_t *waves;     /* Shares: how many are done by the end of each wave. Or NULL. */
    const char *first; /* A selector, or NULL. */
    int64_t soak_ms;
    json_t *gates; /* Names of checks, or NULL. */
    bool undo;
    int64_t confirm_within_ms;
    size_t max_parallel, hosts_at_once;
    int64_t delay_ms;
    struct share max_failures;
    size_t min_available;
    json_t *before, *after; /* The hooks: argvs, or NULL. */
};

extern const struct field policy_fields[];

json_t *policy_spec_read(json_t *written, struct error *err);
struct policy policy_spec_decode(json_t *json);
json_t *policy_spec_redact(json_t *json);

/* Refuse a check that cannot be rolled out under the policy. `name` is the check's. */
int policy_admit_check(const struct policy *policy, const char *name, const struct check_spec *spec,
                       struct error *err);
#endif
