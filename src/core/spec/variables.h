/* The variables that a check can name, and what each stands for on a target: ${address},
 * ${subcloud}, ${host}, ${labels.KEY}, ${vars.KEY} and ${secrets.NAME}. */
#ifndef CORE_SPEC_VARIABLES_H
#define CORE_SPEC_VARIABLES_H
#include "base/buf.h"
#include "base/digest.h"
#include "base/index.h"
#include "base/schema.h"
#include "core/spec/selector.h"

#define VARS_PREFIX "vars."
#define SECRETS_PREFIX "secrets."
#define VARS_MAX 1024 /* Of the fleet, and of each group, subcloud and host. */

/* The row for `vars`, in the table of a group, a subcloud or a host. */
#define VARS_FIELD                                         \
    {                                                      \
        .name = "vars", .type = FIELD_MAP, .max = VARS_MAX \
    }

/* What is the same for all targets. The first two are indexes of struct entry, each with a
 * `value`. */
struct fleet_values {
    const struct index *vars, *secrets;
    const struct digest_key *key;
};

/* What a secret expands to. */
enum secret_form {
    SECRETS_REFUSED,
    SECRETS_IN_CLEAR,
    SECRETS_KEYED, /* Its keyed digest. A template is hashed whole, so binding.c treats it apart. */
    SECRETS_BY_NAME, /* ${secrets.NAME}, for showing. */
};

/* Whether `name`, the text between the braces, has the form of a variable. */
bool variable_is_known(const char *name);

/* The value of ${vars.KEY}: the host's, else its subcloud's, its group's, or the fleet's. */
const char *target_var(const struct target_info *target, const char *key);

/* Append a variable's value. Fails if the name is unknown, or has no value on this target. With no
 * target, only the name is checked. */
int variable_add(struct buf *out, const char *name, const struct target_info *target,
                 enum secret_form form, struct error *err);

/* Read one of the fleet's own `vars` as the record {value}. */
json_t *var_spec_read(json_t *written, struct error *err);
#endif
