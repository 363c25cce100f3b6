/* The rules of the patch catalogue: upload, apply, remove, commit and delete. Does no I/O.
 *
 * The catalogue (core/spec/catalogue.h) is an object from ids to items:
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
 *   dormant           true until it is first applied: it then bears on no host */
#ifndef CHECKS_PATCH_CATALOGUE_H
#define CHECKS_PATCH_CATALOGUE_H
#include "base/json.h"

#define PATCH_CATALOGUE "patch"

/* Every host's spec lists the applied patches, and patch_order() recurses through them. An upload
 * beyond this many is refused. */
#define PATCHES_MAX 1000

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

/* Committing patches also commits those that they require. */
int patch_commit(struct patch_edit *edit, json_t *ids, patch_is_partial *is_partial, void *context,
                 struct error *err);
int patch_delete(struct patch_edit *edit, json_t *ids, patch_is_partial *is_partial, void *context,
                 struct error *err);

/* Append `id` to the object `order`, after all that it requires. Requirements that are not in the
 * catalogue, and ids that `order` already has, are passed over. */
void patch_order(json_t *catalogue, const char *id, json_t *order);

json_t *patch_find(json_t *catalogue, const char *id, struct error *err); /* Borrowed, or NULL. */

bool patch_is_applied(json_t *item); /* Or committed. */

/* Whether `release` is the item's sw_version, or for StarlingX the start of it: 24.09.1 is of
 * release 24.09. */
bool patch_is_of_release(json_t *item, const char *release);
#endif
