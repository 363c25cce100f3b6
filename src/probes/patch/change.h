/* Installing or removing one patch, as one transaction. */
#ifndef PROBES_PATCH_CHANGE_H
#define PROBES_PATCH_CHANGE_H
#include "probes/frame/probe.h"
#include "probes/fs/transaction.h"

/* `entry` is one of the fix input's (checks/patch.c). `archive` is the open .patch file, or -1 for
 * a removal. A failure leaves the files as they were, unless the error says otherwise. */
int patch_change(struct fix_context *context, json_t *entry, int archive, struct error *err);

/* The rest is shared by the files that do this. */

struct patch_change {
    struct fix_context *context;
    const char *id;
    struct transaction transaction;
    json_t *records;         /* Of all patches, before the change. */
    json_t *old;             /* This one's among them, or NULL. */
    json_t *record;          /* The new one, which for a removal has no files and is not written. */
    json_t *targets;         /* By its path in the payload: where an entry is written. */
    json_t *debs;            /* The payload's packages, by their paths in PATCH_WORK. */
    json_t *debs_to_install; /* The paths, for dpkg, of those that are not on hold. */
    int dpkg_lock;           /* Or -1. */
    bool has_script;         /* PATCH_WORK will have SCRIPT_NAME, to be run at the end. */
};

#define SCRIPT_NAME "script"

/* patch_layers.c */

/* Plan for the patch to have a file at `path`. Returns where to write that, for the caller to
 * free: the path itself, unless a higher patch covers it. */
char *layers_claim(struct patch_change *change, const char *path, int64_t bytes, struct error *err);

/* Note a folder that the patch has or needs. Parents come first. */
void layers_use_folder(struct patch_change *change, const char *path);

/* Plan to give back all that the old record has and the new one has not. */
int layers_release(struct patch_change *change, struct error *err);

/* patch_payload.c: the two passes over the archive. */
int payload_plan(struct patch_change *change, int archive, struct error *err);
int payload_stage(struct patch_change *change, int archive, struct error *err);

/* Write a file in PATCH_WORK, where it lasts until the transaction ends. */
int work_write(const struct root *root, const char *path, content_writer *fill, void *context,
               struct error *err);

/* patch_programs.c */

/* Take dpkg's lock, fail if a hold is in the way, and list the packages in the new record. */
int packages_prepare(struct patch_change *change, struct error *err);
int packages_install(struct patch_change *change, struct error *err);
void packages_unlock(struct patch_change *change);

int script_run(struct patch_change *change, const char *what, struct error *err);
#endif
