/* A check's spec as it applies to one target: its variables expanded, its probe input split off. */
#ifndef CORE_BINDING_H
#define CORE_BINDING_H
#include "core/spec.h"

struct facts;

/* Shared by counting references. Nothing that its users can see changes once it is made. */
struct binding {
    size_t references;
    const struct check_kind *kind;
    char *error; /* Why it could not be made; then `spec` and `input` are NULL. */
    json_t *spec;
    json_t *input;
    uint64_t spec_hash; /* Both hashes cover the kind. */
    uint64_t input_hash;
    struct precedent *precedents; /* If it serves every target; see binding_judge(). */
};

/* `target` may be NULL if binding_varies() is false. */
struct binding *binding_new(const struct check_spec *check, const struct target *target);
struct binding *binding_hold(struct binding *binding);
void binding_drop(struct binding *binding); /* Accepts NULL. */

/* Whether the spec has variables, so that each target needs a binding of its own. */
bool binding_varies(const struct check_spec *check);

/* A judge is pure and a fleet has few different facts, so a binding that serves every target judges
 * the same ones once at any one time. */
void binding_judge(const struct binding *binding, const struct facts *facts, int64_t wall_ms,
                   struct verdict *verdict);
#endif
