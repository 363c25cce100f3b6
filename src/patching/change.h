/* Plans a change of the patch catalogue, with its one event, for whichever API asked. Pure. */
#ifndef PATCHING_CHANGE_H
#define PATCHING_CHANGE_H
#include "core/core.h"

enum patch_verb { PATCH_UPLOAD, PATCH_APPLY, PATCH_REMOVE, PATCH_COMMIT, PATCH_DELETE };
extern const char *const patch_verb_names[]; /* In that order, then NULL. */

/* The change that a user asks for. It borrows all that it points to. */
struct patch_change {
    enum patch_verb verb;
    json_t *items;         /* To upload: each from patch_file_check(), with `sha256` and `size`. */
    json_t *ids;           /* For the other verbs; NULL if `all`. */
    bool all;              /* Apply every available patch, or commit every applied one. */
    const char *release;   /* If not NULL, `all` means those of this release. */
    const char *select;    /* For apply: the hosts that get the patches. */
    bool even_unremovable; /* For remove. */
    bool dry_run;
};

/* As in core/plan.h. *report is {"patches": [the ids named], "notes": [sentences], "changed"},
 * and after a delete "released": the hashes to give patch_store_take_released() once it is
 * committed. A dry run needs no `change`. */
int plan_patch_change(const struct core *core, const struct patch_change *asked,
                      struct change *change, json_t **report, struct error *err);
#endif
