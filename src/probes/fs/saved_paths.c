#include "probes/fs/saved_paths.h"

#include <sys/stat.h>

#include "probes/fs/file_undo.h"
#include "sys/file.h"

static int64_t total_bytes(const struct root *root, json_t *paths)
{
    int64_t bytes = 0;
    const char *path;
    json_t *value;
    json_object_foreach(paths, path, value) {
        struct stat status;
        int found = root_find(root, path, false);
        if (found >= 0 && fd_close_after(found, fstat(found, &status)) == 0)
            bytes += status.st_size;
    }
    return bytes;
}

/* An empty state accounts for any mode and owner. */
static void unseal(json_t *entry)
{
    json_array_append_new(json_object_get(entry, "new"), json_object());
    json_put_flag(entry, "torn", true);
}

void saved_paths_drop(struct saving *saving, size_t count)
{
    json_t *entries = saving->step->entries;
    while (json_array_size(entries) > count)
        json_array_remove(entries, json_array_size(entries) - 1);
}

int saved_paths_add(struct saving *saving, const struct root *root, json_t *paths, json_t *folders,
                    struct error *err)
{
    json_t *entries = saving->step->entries, *value;
    size_t first = json_array_size(entries);
    if (saving_claim_room(saving, total_bytes(root, paths), err) < 0)
        return -1;
    const char *path;
    json_object_foreach(paths, path, value) {
        json_t *entry = saved_file_capture(saving, root, path, err);
        if (!entry) {
            saved_paths_drop(saving, first);
            return -1;
        }
        unseal(entry);
        json_array_append_new(entries, entry);
    }
    /* The first entry is the last to go back, so the folders are empty by then. */
    json_object_set(json_array_get(entries, first), "folders", folders);
    return 0;
}

void saved_paths_seal(struct saving *saving, const struct root *root)
{
    if (!saving_is_wanted(saving) ||
        json_array_size(saving->step->entries) == saving->entries_before)
        return;
    struct error ignored;
    for (size_t i = saving->entries_before; i < json_array_size(saving->step->entries); i++) {
        json_t *entry = json_array_get(saving->step->entries, i);
        json_t *now = json_get_flag(entry, "torn") ? saved_file_look(root, entry, &ignored) : NULL;
        if (now) {
            json_put(entry, "new", json_pack("[o]", now));
            json_object_del(entry, "torn");
        }
    }
    saved_step_write(saving->step, &ignored);
}

/* The place of the first of the `count` entries before `entry`. */
static size_t find_first(const struct saved_step *step, const json_t *entry, size_t *count)
{
    size_t place = 0;
    while (place < json_array_size(step->entries) && json_array_get(step->entries, place) != entry)
        place++;
    *count = *count < place ? *count : place;
    return place - *count;
}

void saved_paths_unseal(struct saved_step *step, const json_t *entry, size_t count)
{
    struct error ignored;
    size_t first = find_first(step, entry, &count);
    for (size_t i = first; i < first + count; i++)
        unseal(json_array_get(step->entries, i));
    if (count > 0)
        saved_step_write(step, &ignored);
}

int saved_paths_restore(const struct root *root, const struct saved_step *step, const json_t *entry,
                        size_t count, struct error *err)
{
    size_t first = find_first(step, entry, &count);
    for (size_t i = first + count; i-- > first;) {
        if (file_undo_restore(root, step, json_array_get(step->entries, i), err) < 0)
            return -1;
    }
    return 0;
}
