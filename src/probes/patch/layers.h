/* One patch's place among the others while it is installed or removed. Where patches overlap, each
 * keeps what lay beneath it. So the file that a covered patch shows is not on the host, but is the
 * "previous" one of the next patch up. */
#ifndef PROBES_PATCH_LAYERS_H
#define PROBES_PATCH_LAYERS_H
#include "probes/fs/file_plan.h"

/* Start a new, empty record for the patch `id`. `records` is from patch_records_load(), and
 * `content` may be NULL. The layers borrow `plan`, `records` and `id`. */
NEVER_NULL struct patch_layers *layers_new(struct file_plan *plan, json_t *records, const char *id,
                                           const char *content);
void layers_free(struct patch_layers *layers);

/* The patch's new record, as records.h describes it, borrowed. */
json_t *layers_record(const struct patch_layers *layers);

/* Plan for the patch to have a file at `path`, and list it in the new record, which shares `file`.
 * Returns where to write it, for the caller to free: the path itself, unless a higher patch covers
 * it. */
char *layers_claim(struct patch_layers *layers, const char *path, json_t *file, int64_t bytes,
                   struct error *err);

/* Note a folder that the patch has or needs. Parents come first. */
void layers_use_folder(struct patch_layers *layers, const char *path);

/* Plan to give back all that the old record has and the new one has not. */
int layers_release(struct patch_layers *layers, struct error *err);
#endif
