/* A binding is a check's spec as it applies to one target: its variables expanded, and the input
 * of its probe split off. */
#ifndef CORE_SPEC_BINDING_H
#define CORE_SPEC_BINDING_H
#include "core/spec/check_spec.h"
#include "core/spec/facts.h"

/* A binding is shared by counting references. Nothing that its users can see changes once it is
 * made. */
struct binding {
    size_t references;
    const struct check_kind *kind;
    char *error;        /* Why it could not be made; then `spec` and `input` are NULL. */
    json_t *spec;       /* With no rendered template, and secrets only as keyed digests. */
    json_t *judged;     /* The same, or if it is concealed, a copy whose digests are keyed too. */
    json_t *input;      /* The part of `spec` that the probe is given. */
    uint64_t spec_hash; /* Both hashes cover the kind. Neither confirms a guess at a secret. */
    uint64_t input_hash;
    const struct digest_key *key;         /* If the check is concealed (conceal.h); else NULL. */
    struct cached_verdict *verdict_cache; /* If it serves every target; see binding_judge(). */
};

/* Bind a check to a target. Never returns NULL: a failure is in `error`. */
struct binding *binding_new(const struct check_spec *check, const struct target_info *target);

/* The one binding that serves every target; or NULL if the spec has variables, so that each target
 * needs its own. */
struct binding *binding_new_shared(const struct check_spec *check,
                                   const struct fleet_values *fleet);

struct binding *binding_ref(struct binding *binding);
void binding_unref(struct binding *binding); /* Accepts NULL. */

/* A new copy of the bound spec, with its template rendered and its secrets in the given form. It is
 * for sending or showing at once, and never to be kept. */
json_t *binding_spec_in_full(const struct check_spec *check, const struct target_info *target,
                             enum secret_form form, struct error *err);

/* Judge facts by the binding's spec. A judge is pure and a fleet has few different facts, so a
 * binding that serves every target caches its verdicts for as long as `wall_ms` stays the same. */
void binding_judge(const struct binding *binding, const struct facts *facts, int64_t wall_ms,
                   struct verdict *verdict);
#endif
