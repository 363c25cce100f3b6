/* Selectors: comma-joined terms, all of which must hold.
 *
 *   key=glob   key=a|b   key!=glob   key   !key
 *
 * A key is a label, or `subcloud`, `group` or `host`. Globs know '*', '?' and '[a-z]'. */
#ifndef CORE_SPEC_SELECTOR_H
#define CORE_SPEC_SELECTOR_H
#include "base/json.h"

/* What selectors and variables see of a subcloud, or of one of its hosts. All is borrowed. */
struct target_info {
    const char *subcloud;
    const char *group;
    const char *host;    /* NULL for the subcloud itself. */
    const char *address; /* The host's, else the subcloud's, else NULL. */
    json_t *subcloud_labels;
    json_t *host_labels;  /* These override the subcloud's. */
    json_t *host_aliases; /* Other spellings of `host`, or NULL. */

    /* For variables.h. Each may be NULL. */
    json_t *group_vars, *subcloud_vars, *host_vars;
    const struct fleet_values *fleet;
    bool is_generic; /* It stands for any host, so each variable stays as it was written. */
};

/* The value of a label on the target, or NULL. */
const char *target_label(const struct target_info *target, const char *key);

struct selector;

/* Parse a selector, which the caller frees. NULL or empty text gives *out = NULL, which selects
 * everything. */
int selector_parse(const char *text, struct selector **out, struct error *err);
bool selector_matches(const struct selector *selector, const struct target_info *target);
void selector_free(struct selector *selector);

/* The `check` of a field (base/schema.h) that holds a selector. */
int selector_check(json_t **value, struct error *err);
#endif
