/* The account that a plan gives of what it creates, changes and deletes; see plan_fleet_file(). */
#ifndef CORE_PLAN_REPORT_H
#define CORE_PLAN_REPORT_H
#include "base/json.h"

#define APPLY_LISTED_MAX 1000 /* Entries in each list of a report. The rest are left out. */

struct report {
    size_t created, changed, deleted, unchanged;
    json_t *changes, *kept, *warnings;
    bool with_values; /* Each change has `before` and `after`. */
};

void report_init(struct report *report);
void report_fini(struct report *report);

/* Count one entry, and list it if it changes. `before` is NULL for a creation and `after` for a
 * deletion. Returns whether they differ. */
bool report_compare(struct report *report, const char *section, const char *name, json_t *before,
                    json_t *after);

/* List a subcloud that pruning has spared. */
void report_kept(struct report *report, const char *name);

json_t *report_json(const struct report *report); /* A new object, which shares the lists. */

/* "2 created, 1 changed" */
struct phrase report_summary(const struct report *report);
#endif
