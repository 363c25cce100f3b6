/* A check's spec as it applies to one target: its variables expanded, its template rendered, and
 * finished by its kind. binding.h keeps the result. */
#ifndef CORE_SPEC_BOUND_SPEC_H
#define CORE_SPEC_BOUND_SPEC_H
#include "core/spec/check_spec.h"

/* Whether the bound spec may differ from one target to another. */
bool bound_spec_varies(const struct check_spec *check);

/* A new bound spec, with its secrets in the given form. */
json_t *bound_spec_new(const struct check_spec *check, const struct target_info *target,
                       enum secret_form form, struct error *err);

/* Append all that the bound spec takes from the target, secrets in clear among it. Targets that
 * give the same text have the same bound spec. */
void bound_spec_list_values(struct buf *out, const struct check_spec *check,
                            const struct target_info *target);
#endif
