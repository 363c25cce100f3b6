/* Which variables and secrets a check names, so that the core knows which checks a change of one
 * concerns, and which targets lack one. */
#ifndef CORE_SPEC_CHECK_VARIABLES_H
#define CORE_SPEC_CHECK_VARIABLES_H
#include "core/spec/variables.h"

/* Each set of names is an object from a name, such as "vars.ntp", to where it is first used: a key
 * of the check, or "FILE:LINE" of a template. */
struct check_variables {
    json_t *all;
    json_t *in_keys;       /* Those outside its templates. */
    json_t *by_template;   /* From each template's name to its set. */
    json_t *template;      /* The check's `template`, which may have variables; or NULL. */
    bool in_templates;     /* Any of them has a variable. */
    size_t template_bytes; /* Of the largest. */
};

/* `in_keys` is taken over. `json` is the check's spec, which must outlast the result. */
struct check_variables check_variables_new(json_t *json, json_t *in_keys);
void check_variables_fini(struct check_variables *variables);

/* Whether any name in the set starts with VARS_PREFIX, or with SECRETS_PREFIX. */
bool names_have_prefix(json_t *names, const char *prefix);

/* The name of a `vars` entry that the check needs on this target and that has no value there, such
 * as "vars.ntp"; or NULL. */
const char *check_variables_missing(const struct check_variables *variables,
                                    const struct target_info *target);
#endif
