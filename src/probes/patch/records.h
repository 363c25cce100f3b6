/* What a host remembers of its patches. It lies under the root, so that a host which falls back to
 * an older copy of its files falls back to the records of that copy too. In PATCH_STORE:
 *   installed/ID/record.json   {id, content, rank, files, folders, packages}
 *   installed/ID/previous/     what each file replaced, if anything, named by the hash of its path
 *   installed/ID/post-remove
 *   reboot.json                {boot_id, patches}: ids that changed in that boot and need another
 *   journal.json, work/        only during a change; see transaction.h
 *
 * `files` is {PATH: {sha256, mode} or {target}}, and `packages` is {NAME: version}. Patches are
 * layers: of those that have a path, the one of the highest rank is on the host. */
#ifndef PROBES_PATCH_RECORDS_H
#define PROBES_PATCH_RECORDS_H
#include "base/json.h"
#include "probes/fs/root.h"

#define PATCH_STORE "/var/lib/muster-patches"
#define PATCH_INSTALLED PATCH_STORE "/installed"
#define PATCH_REBOOT_NOTE PATCH_STORE "/reboot.json"
#define PATCH_JOURNAL PATCH_STORE "/journal.json"
#define PATCH_WORK PATCH_STORE "/work"

/* {ID: record}, from the highest rank down. */
json_t *patch_records_load(const struct root *root, struct error *err);

/* The caller frees these paths. */
char *patch_record_path(const char *id, const char *name);
char *patch_previous_path(const char *id, const char *path);

/* {ID: true} for each patch that was installed or removed, and still needs its reboot. */
json_t *patches_awaiting_reboot(const struct root *root, struct error *err);

/* Read afresh at each call. */
int boot_id_read(const struct root *root, struct phrase *boot_id, struct error *err);

/* The object in a file of the root; an empty one if there is no such file. */
json_t *root_read_object(const struct root *root, const char *path, struct error *err);
#endif
