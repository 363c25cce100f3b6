/* A binding is what is kept of a check's bound spec (bound_spec.h). Targets whose variables are
 * equal share one, and those of one check are packed (packed.h) against the first. */
#ifndef CORE_SPEC_BINDING_H
#define CORE_SPEC_BINDING_H
#include "core/spec/check_spec.h"
#include "core/spec/facts.h"

/* A binding is shared by counting references. Nothing that its users can see changes once it is
 * made. */
struct binding {
    uint64_t spec_hash; /* Both hashes cover the kind. Neither confirms a guess at a secret. */
    uint64_t input_hash;

    /* The rest is for binding.c alone. */
    struct binding_family *family;
    struct cached_tree *tree;
    uint32_t references;
    bool failed;
    char text[]; /* The packed spec, or why it could not be made. */
};

/* Bind a check to a target. Never returns NULL: a failure is in binding_error(). */
struct binding *binding_new(const struct check_spec *check, const struct target_info *target);

/* As binding_new(), but packed against `sibling`, a binding of the very same check_spec that has no
 * error. Its tree is kept in `trees`. */
struct binding *binding_new_packed(const struct check_spec *check, const struct target_info *target,
                                   const struct binding *sibling, struct tree_cache *trees);

/* The one binding that serves every target; or NULL if the spec has variables. */
struct binding *binding_new_shared(const struct check_spec *check,
                                   const struct fleet_values *fleet);

struct binding *binding_ref(struct binding *binding);
void binding_unref(struct binding *binding); /* Accepts NULL. */

const struct check_kind *binding_kind(const struct binding *binding);
const char *binding_error(const struct binding *binding); /* Why it could not be made, or NULL. */

/* If the check is concealed (conceal.h), the key of its digests; else NULL. */
const struct digest_key *binding_key(const struct binding *binding);

/* The bound spec, borrowed until the next run of the core; NULL if there is an error. It may have
 * to be unpacked. Secrets are only keyed digests. A rendered template is left out, and a `content`
 * that has variables is just `true`. */
json_t *binding_spec(const struct binding *binding);

/* Judge facts by the binding's spec. A judge is pure and a fleet has few different facts, so a
 * binding that serves every target caches its verdicts for as long as `wall_ms` stays the same. */
void binding_judge(const struct binding *binding, const struct facts *facts, int64_t wall_ms,
                   struct verdict *verdict);

/* The same for facts as a probe gives them. */
void binding_judge_value(const struct binding *binding, json_t *facts, int64_t wall_ms,
                         struct verdict *verdict);
#endif
