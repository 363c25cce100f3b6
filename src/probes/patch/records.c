#include "probes/patch/records.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "probes/fs/boot_id.h"

const struct journal_config patch_journal = {
    .path = PATCH_JOURNAL,
    .work_folder = PATCH_WORK,
    .subject = "the patch",
};

char *patch_record_path(const char *id, const char *name)
{
    return xasprintf(PATCH_INSTALLED "/%s/%s", id, name);
}

char *patch_previous_path(const char *id, const char *path)
{
    return xasprintf(PATCH_INSTALLED "/%s/previous/%s", id, digest_of(path, strlen(path)).hex);
}

static int insert_by_rank(const struct root *root, const char *id, json_t *list, struct error *err)
{
    char *path = patch_record_path(id, "record.json");
    json_t *record = root_read_object(root, path, err);
    free(path);
    if (!record)
        return -1;
    size_t place = 0;
    while (json_get_int(json_array_get(list, place), "rank", -1) >
           llabs(json_get_int(record, "rank", 0)))
        place++;
    if (text_equal(json_get_text(record, "id"), id))
        json_array_insert(list, place, record);
    json_decref(record);
    return 0;
}

static int read_records(const struct root *root, json_t *list, struct error *err)
{
    int folder = root_find(root, PATCH_INSTALLED, true);
    if (folder < 0)
        return errno_is_missing() ? 0
                                  : error_from_errno(err, errno, "cannot open " PATCH_INSTALLED);
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, alphasort);
    int rc = count < 0 ? error_from_errno(err, errno, "cannot list " PATCH_INSTALLED) : 0;
    close(folder);
    for (int i = 0; i < count; i++) {
        if (rc == 0 && entries[i]->d_name[0] != '.')
            rc = insert_by_rank(root, entries[i]->d_name, list, err);
        free(entries[i]);
    }
    free(entries);
    return rc;
}

json_t *patch_records_load(const struct root *root, struct error *err)
{
    json_t *list = json_array(), *record;
    json_t *records = read_records(root, list, err) == 0 ? json_object() : NULL;
    size_t i;
    json_array_foreach(list, i, record)
        json_object_set(records, json_get_text(record, "id"), record);
    json_decref(list);
    return records;
}

/* A boot id that cannot be read is no evidence of a reboot. */
json_t *patches_awaiting_reboot(const struct root *root, struct error *err)
{
    json_t *note = root_read_object(root, PATCH_REBOOT_NOTE, err);
    if (!note)
        return NULL;
    struct phrase boot_id;
    struct error unreadable;
    json_t *ids = json_object();
    if (boot_id_read(root, &boot_id, &unreadable) < 0 ||
        text_equal(boot_id.text, json_get_text(note, "boot_id")))
        json_object_update(ids, json_object_get(note, "patches"));
    json_decref(note);
    return ids;
}
