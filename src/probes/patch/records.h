/* What a host remembers of its patches. The records lie under the root, so that a host that falls
 * back to an older copy of its files falls back to the records of that copy too. In PATCH_STORE:
 *   installed/ID/record.json   {id, content, rank, files, folders, packages}
 *   installed/ID/previous/     what each file replaced, if anything, named by the hash of its path
 *   installed/ID/post-install  to undo a removal; an agent without undo did not keep it
 *   installed/ID/post-remove
 *   reboot.json                {boot_id, patches}: ids that changed in that boot and need another
 *   journal.json, work/        only during a change; see fs/journal.h
 *
 * `files` is {PATH: {sha256, mode} or {target}}, and `packages` is {NAME: version}. Patches are
 * layers: of those that have a path, the one of the highest rank is on the host. */
#ifndef PROBES_PATCH_RECORDS_H
#define PROBES_PATCH_RECORDS_H
#include "probes/fs/journal.h"

#define PATCH_STORE "/var/lib/muster-patches"
#define PATCH_INSTALLED PATCH_STORE "/installed"
#define PATCH_REBOOT_NOTE PATCH_STORE "/reboot.json"
#define PATCH_JOURNAL PATCH_STORE "/journal.json"
#define PATCH_WORK PATCH_STORE "/work"
#define PATCH_SCRIPT PATCH_WORK "/script" /* The script that is run at the end of a removal. */

/* PATCH_JOURNAL and PATCH_WORK, for the transactions that change patches. */
extern const struct journal_config patch_journal;

/* {ID: record}, from the highest rank down. */
json_t *patch_records_load(const struct root *root, struct error *err);

/* The caller frees these paths. */
char *patch_record_path(const char *id, const char *name);
char *patch_previous_path(const char *id, const char *path);

/* {ID: true} for each patch that was installed or removed, and still needs its reboot. */
json_t *patches_awaiting_reboot(const struct root *root, struct error *err);
#endif
