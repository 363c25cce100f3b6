/* Expanding variables (variables.h) in a spec's texts. `$${` stands for a plain `${`. A value is
 * never looked at again once it is in place, so it stays text whatever it holds. */
#ifndef CORE_SPEC_EXPAND_H
#define CORE_SPEC_EXPAND_H
#include "core/spec/variables.h"

/* Whether any string in `value`, a string or nested lists and mappings of them, holds "${". */
bool expand_is_needed(json_t *value);

/* A new reference to `value` with its strings expanded; NULL if a variable is unknown or has no
 * value for this target, or if one list's strings outgrow a message to an agent. With no target,
 * only the names of the variables are checked. expand() refuses secrets. */
json_t *expand(json_t *value, const struct target_info *target, struct error *err);
json_t *expand_with_secrets(json_t *value, const struct target_info *target, enum secret_form form,
                            struct error *err);

/* Refuse a value whose variables are unknown or malformed. */
int expand_check(json_t *value, enum secret_form form, struct error *err);

/* Put the names of the variables in `value`, such as "vars.ntp", into the object `names`. Each
 * that is new gets the text `place`. */
void expand_list_names(json_t *value, const char *place, json_t *names);

/* Where a text has "${". */
struct reference {
    const char *start; /* At its `$`, or at the `$` that escapes it. */
    const char *end;   /* Where to go on: after its `}`, or after the `${` if it has no name. */
    bool escaped;
    char *name; /* Between the braces; NULL if they are not closed. The caller frees it. */
};

/* Find the first reference in the text. */
bool reference_find(const char *text, struct reference *reference);
#endif
