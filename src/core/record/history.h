/* History: what each change by a user did, with the values before and after. The writer commits
 * these records with the change. The core never loads them; adapters read and expire them.
 *
 *   history/entry/REVISION         {revision, time, user, message, type, created, changed, deleted,
 *                                   changes: the first HISTORY_LISTED_MAX, without their values}
 *   history/values/REVISION/PART   {changes}: all of them, with their values
 *   history/files/REVISION         {files: the hashes of the stored files that those values name}
 *   history/restore/REVISION       {backup_revision}: a restore leapt from that one to this
 *
 * Values and files are left out if they would be empty. */
#ifndef CORE_RECORD_HISTORY_H
#define CORE_RECORD_HISTORY_H
#include <inttypes.h>

#include "base/duration.h"
#include "core/record/record.h"

#define HISTORY_PREFIX "history/"
#define HISTORY_ENTRIES HISTORY_PREFIX "entry"
#define HISTORY_VALUES HISTORY_PREFIX "values"
#define HISTORY_FILES HISTORY_PREFIX "files"
#define HISTORY_RESTORES HISTORY_PREFIX "restore"

#define HISTORY_REVISION "/%016" PRIu64
#define HISTORY_REVISION_MAX INT64_C(9999999999999999)

#define HISTORY_ENTRY_KEY HISTORY_ENTRIES HISTORY_REVISION
#define HISTORY_VALUES_KEY HISTORY_VALUES HISTORY_REVISION
#define HISTORY_PART_KEY HISTORY_VALUES_KEY "/%06zu"
#define HISTORY_FILES_KEY HISTORY_FILES HISTORY_REVISION
#define HISTORY_RESTORE_KEY HISTORY_RESTORES HISTORY_REVISION

#define HISTORY_AGE_MAX_MS (400 * DAY_MS)
#define HISTORY_LISTED_MAX 1000

/* One thing's change, as history and the report of an apply list it:
 *   {section, name, action: "create", "change" or "delete", keys: those that differ}
 * `before` is NULL for a creation and `after` for a deletion. If `with_values`, the result has them
 * too. */
json_t *history_change_new(const char *section, const char *name, json_t *before, json_t *after,
                           bool with_values);
#endif
