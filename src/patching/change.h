/* The patch catalogue as any set of routes sees it: its changes as plans, and its states as the
 * audits of `patching` show them. A polled subcloud counts as one host. */
#ifndef PATCHING_CHANGE_H
#define PATCHING_CHANGE_H
#include "core/core.h"

json_t *patching_catalogue(const struct fleet *fleet); /* Borrowed; NULL if it is empty. */

/* What the hosts say. Good until the core next runs. */
struct patch_survey {
    json_t *lagging; /* Has each id that some host is behind on as a key. */
    size_t hosts;    /* That have joined, and are managed or observed. */
};

void patch_survey_init(struct patch_survey *survey, const struct fleet *fleet);
void patch_survey_fini(struct patch_survey *survey);

/* The item's state; "Partial-Apply" or "Partial-Remove" if a host lags; "n/a" with no host. */
const char *patch_state(const struct patch_survey *survey, const char *id, json_t *item);

/* The item's metadata, with `id`, `repostate` and `patchstate`. */
json_t *patch_view(const struct patch_survey *survey, const char *id, json_t *item);

/* Visit the audit of each host that a survey counts, by subcloud and then by name. */
typedef void patch_host_visitor(void *context, const struct audit *audit);
void patching_each_host(const struct fleet *fleet, patch_host_visitor *visit, void *context);

/* With the keys of sw-patch's query_hosts, and `subcloud`, `status` and `reason`. */
json_t *patch_host_view(const struct core *core, const struct audit *audit);

enum patch_verb { PATCH_UPLOAD, PATCH_APPLY, PATCH_REMOVE, PATCH_COMMIT, PATCH_DELETE };
extern const char *const patch_verb_names[]; /* In that order, then NULL. */

/* Borrows all that it holds. */
struct patch_change {
    enum patch_verb verb;
    json_t *items;         /* To upload: each from patch_file_check(), with `sha256` and `size`. */
    json_t *ids;           /* For the other verbs; NULL if `all`. */
    bool all;              /* Apply every available patch, or commit every applied one, */
    const char *release;   /* of this release if not NULL. */
    const char *select;    /* To apply. */
    bool even_unremovable; /* To remove. */
    bool dry_run;
};

/* As in core/plan.h. *report is {"patches": [the ids named], "notes": [sentences], "changed"},
 * and after a delete "released": the hashes to give patch_files_release() once it is committed.
 * A dry run needs no `change`. */
int plan_patch_change(const struct core *core, const struct patch_change *asked,
                      struct change *change, json_t **report, struct error *err);
#endif
