/* Patches: the catalogue's rules, and what a host should have. Pure.
 *
 * The catalogue (core/catalogue.h) is an object from ids to items:
 *   sha256, size      of the .patch file
 *   content           SHA-256 of its signed members, which stays when it is signed or packed again
 *   payload           "muster" (for agents), "ostree" or "usm" (for StarlingX subclouds), or "none"
 *   requires          ids; a USM patch may name its base release, which is not in the catalogue
 *   packages, metapackages                             optional: the names that a USM patch lists
 *   reboot_required, unremovable                       flags
 *   sw_version, status, summary, description...        texts from its metadata
 *   state             "Available", "Applied" or "Committed"
 *   select            whom it is applied for; everyone if absent
 *   changed_wall_ms   when it was last applied or removed
 *   dormant           true until it is first applied: it then bears on no host
 *
 * The facts of the kind `patch` are
 *   payload           the one that this target can install; with "usm" it takes "ostree" too
 *   patches           {ID: {state, content (optional), detail (optional)}}
 * where a state is "installed", "damaged" (a file of it has since changed), "partial" (an install
 * or removal has begun) or "awaiting-reboot". A StarlingX subcloud adds those that it has of
 *   releases          the sw_versions that it runs; patches for others do not apply
 *   base              {id, version} of the image that it runs, which has all patches up to that one
 *   deployment        the id of a release whose deployment is open
 *   stored            {ID: ids of those that require it}, for the patches that it could delete
 *   uncommitted       {ID: true}, for the patches that it could commit
 *   unreleased        the ids of its patches that are not REL; with any, it commits none */
#ifndef CHECKS_PATCH_H
#define CHECKS_PATCH_H
#include "checks/check.h"

#define PATCH_CATALOGUE "patch"
#define PATCH_CHECK "patching"
#define PATCHES_MAX 1000

extern const struct check_kind patch_kind;

/* Whether the target is behind on this patch: it lacks it, or still has it. `spec` is bound. */
bool patch_lags(json_t *spec, json_t *facts, const char *id);

/* Whether two ids agree up to the first one's last dot, as do acme-24.09.0 and acme-24.09.2. */
bool patch_is_same_line(const char *id, const char *other);

/* Whether the patch is meant for such a target. `patch` is an item, or an entry of a bound spec. */
bool patch_suits(json_t *facts, json_t *patch);

/* The same for a release, which is an applied patch or a base release. `spec` is bound. */
bool patch_release_suits(json_t *spec, json_t *facts, const char *id);

/* What a subcloud has yet to do to its own store of patches, which changes none of its hosts:
 *   delete, commit    ids, each in the order to follow
 *   blocker           if commits are left out of the list, the unreleased patch that is the cause
 */
NEVER_NULL json_t *patch_cleanup(json_t *spec, json_t *facts);

/* One edit of the catalogue, which checks every id first and then changes all or none. */
struct patch_edit {
    json_t *catalogue; /* A copy of its own; an edit replaces items and never changes one. */
    json_t *notes;     /* A sentence for each id that was named. */
    bool changed;
};

/* `catalogue` may be NULL. After a failed edit, discard it. */
void patch_edit_init(struct patch_edit *edit, json_t *catalogue);
void patch_edit_fini(struct patch_edit *edit);

/* `item` has all but state, select and dormant. The same content again changes nothing, unless a
 * payload is now found in what was stored without one. */
int patch_upload(struct patch_edit *edit, const char *id, json_t *item, struct error *err);

/* `ids` is an array of texts. `select` is valid or NULL; it replaces an earlier one. */
int patch_apply(struct patch_edit *edit, json_t *ids, const char *select, struct error *err);

/* For a request to apply all: take out of `ids`, with a note for each, the patches that can never
 * be applied. If that is all of them they stay, so that patch_apply() refuses. */
void patch_skip_unusable(struct patch_edit *edit, json_t *ids);

int patch_remove(struct patch_edit *edit, json_t *ids, bool even_unremovable, struct error *err);

/* Whether some host is known, or has not yet been seen, to be behind on the patch. */
typedef bool patch_is_partial(void *context, const char *id);

/* Commits what they require, too. */
int patch_commit(struct patch_edit *edit, json_t *ids, patch_is_partial *is_partial, void *context,
                 struct error *err);
int patch_delete(struct patch_edit *edit, json_t *ids, patch_is_partial *is_partial, void *context,
                 struct error *err);

/* Append `id` to the object `order`, after all that it requires. Requirements that are not in the
 * catalogue, and ids that `order` already has, are passed over. */
void patch_order(json_t *catalogue, const char *id, json_t *order);

json_t *patch_find(json_t *catalogue, const char *id, struct error *err); /* Borrowed, or NULL. */

bool patch_is_applied(json_t *item); /* Or committed. */

/* Whether that is its sw_version, or for StarlingX the start of it: 24.09.1 is of release 24.09. */
bool patch_is_of_release(json_t *item, const char *release);
#endif
