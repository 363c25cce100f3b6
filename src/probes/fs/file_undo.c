#include "probes/fs/file_undo.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/fs/replace.h"
#include "sys/file.h"

static const char *path_of(const json_t *entry)
{
    return json_get_text_or(entry, "path", "");
}

static bool is_file_entry(const json_t *entry)
{
    return text_equal(json_get_text(entry, "kind"), SAVED_FILE_KIND);
}

static bool has_same(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* The kernel drops some of the attributes in "security." at a write or a change of owner, and
 * relabelling changes others. Neither is an edit that an undo must respect. */
static bool includes_attributes(json_t *some, const json_t *others)
{
    const char *name;
    json_t *value;
    json_object_foreach(some, name, value) {
        if (!text_starts_with(name, "security.") &&
            !json_equal(value, json_object_get(others, name)))
            return false;
    }
    return true;
}

/* Whether `known`, one of an entry's states, accounts for one member of the present state. */
static bool accounts_for(const json_t *known, const json_t *entry, const json_t *now,
                         const char *key)
{
    json_t *theirs = json_object_get(known, key), *ours = json_object_get(now, key);
    if (text_equal(key, "content"))
        return json_equal(theirs, ours) || json_get_flag(entry, "torn");
    if (file_state_is(known, FILE_STATE_MISSING))
        return false;
    if (!theirs || json_equal(theirs, ours))
        return true;
    if (text_equal(key, "extended"))
        return includes_attributes(theirs, ours) && includes_attributes(ours, theirs);
    if (!text_equal(key, "mode"))
        return false;

    /* Half way, a file has what both modes allow, less the bits that a change of owner clears. */
    int64_t both = json_integer_value(theirs) & json_get_int(json_object_get(entry, "old"), key, 0);
    bool changes = !has_same(known, json_object_get(entry, "old"), key) ||
                   !has_same(known, json_object_get(entry, "old"), "uid") ||
                   !has_same(known, json_object_get(entry, "old"), "gid") ||
                   json_get_flag(entry, "torn");
    return changes && (json_integer_value(ours) | S_ISUID | S_ISGID) == (both | S_ISUID | S_ISGID);
}

static bool entry_accounts_for(const json_t *entry, const json_t *now, const char *key)
{
    size_t i;
    json_t *state;
    json_array_foreach(json_object_get(entry, "new"), i, state) {
        if (accounts_for(state, entry, now, key))
            return true;
    }
    return accounts_for(json_object_get(entry, "old"), entry, now, key);
}

/* Several fixes of a step may have changed one path, so each of their states counts. The search is
 * the last resort, since a patch has thousands of entries. */
static bool is_known(const struct saved_step *step, const json_t *entry, const json_t *now,
                     const char *key)
{
    if (entry_accounts_for(entry, now, key))
        return true;
    size_t i;
    json_t *other;
    json_array_foreach(step->entries, i, other) {
        if (file_state_is(now, FILE_STATE_FOLDER) &&
            json_list_has(json_object_get(other, "folders"), path_of(entry)))
            return true;
        if (is_file_entry(other) && has_same(entry, other, "path") &&
            entry_accounts_for(other, now, key))
            return true;
    }
    return false;
}

/* What someone else has changed, in words, or NULL. */
static const char *find_change(const struct saved_step *step, const json_t *entry,
                               const json_t *now)
{
    static const struct {
        const char *key, *words;
    } members[] = {{"mode", "has a different mode"},
                   {"uid", "has a different owner"},
                   {"gid", "has a different group"},
                   {"extended", "has different extended attributes"}};
    bool is_missing = file_state_is(now, FILE_STATE_MISSING);
    if (!is_known(step, entry, now, "content"))
        return is_missing ? "has been removed" : "has been changed";
    for (size_t i = 0; !is_missing && i < ARRAY_LEN(members); i++) {
        if (!is_known(step, entry, now, members[i].key))
            return members[i].words;
    }
    return NULL;
}

static bool is_old(const json_t *entry, const json_t *now)
{
    const json_t *old = json_object_get(entry, "old");
    return has_same(old, now, "content") &&
           (file_state_is(old, FILE_STATE_MISSING) ||
            (has_same(old, now, "mode") && has_same(old, now, "uid") && has_same(old, now, "gid") &&
             has_same(old, now, "extended")));
}

/* A link that has since been put on the way would lead the undo to some other file. */
static bool has_no_link_on_the_way(const struct root *root, const char *path)
{
    char *resolved = root_resolve(root, path, false);
    bool same = text_equal(resolved, path);
    free(resolved);
    return same;
}

/* A step may itself put a link where a folder was, or the reverse. What it saved below that path
 * then counts as missing, and the link is checked by its own entry. */
static bool is_below_saved_link(const struct root *root, const struct saved_step *step,
                                const char *path)
{
    char *above = xstrdup(path), *slash;
    while (!has_no_link_on_the_way(root, above) && (slash = strrchr(above, '/')))
        *slash = '\0';
    bool is_saved = saved_step_find(step, SAVED_FILE_KIND, "path", above) != NULL;
    free(above);
    return is_saved;
}

static bool still_leads_there(const struct root *root, const struct saved_step *step,
                              const char *path)
{
    return has_no_link_on_the_way(root, path) || is_below_saved_link(root, step, path);
}

static char *copy_of(const struct saved_step *step, const json_t *entry)
{
    const char *name = json_get_text(entry, "copy");
    return name ? saved_step_path(step, name) : NULL;
}

static int check_copy(const struct saved_step *step, const json_t *entry, struct error *err)
{
    char *copy = copy_of(step, entry);
    struct digest digest;
    json_t *state = json_object();
    if (file_digest(copy, &digest, err) == 0)
        file_state_put_hash(state, digest.hex);
    bool is_whole = has_same(state, json_object_get(entry, "old"), "content");
    json_decref(state);
    free(copy);
    return is_whole ? 0
                    : error_as(err, ERROR_CONFLICT, "the copy of %.400s is missing or damaged",
                               path_of(entry));
}

static struct room_needed room_for(const struct root *root, const struct saved_step *step,
                                   const json_t *entry)
{
    char *copy = is_file_entry(entry) ? copy_of(step, entry) : NULL;
    struct room_needed room = {0};
    if (copy)
        room = file_state_room_needed(root, path_of(entry), json_object_get(entry, "old"), copy);
    free(copy);
    return room;
}

/* All the files of one disk must fit together, or the undo would stop half way. */
static int check_room(const struct root *root, const struct saved_step *step, struct error *err)
{
    json_t *bytes_by_disk = json_object();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(step->entries); i++) {
        json_t *entry = json_array_get(step->entries, i);
        struct room_needed room = room_for(root, step, entry);
        struct phrase disk = count_text(room.disk);
        int64_t bytes = json_get_int(bytes_by_disk, disk.text, 0) + room.bytes;
        json_put_int(bytes_by_disk, disk.text, bytes);
        if (room.bytes > 0 && bytes > room.bytes_free)
            rc = error_set(
                err, "no space to put back %.400s: its disk needs at least %s free, and has %s",
                path_of(entry), count_of((uint64_t)bytes, "byte").text,
                count_text((uint64_t)room.bytes_free).text);
    }
    json_decref(bytes_by_disk);
    return rc;
}

static int check_unchanged(const struct root *root, const struct saved_step *step,
                           const json_t *entry, bool *needs_content, struct error *err)
{
    json_t *now = saved_file_look(root, entry, err);
    if (!now)
        return -1;
    const char *change = still_leads_there(root, step, path_of(entry))
                             ? find_change(step, entry, now)
                             : "leads somewhere else";
    *needs_content = !has_same(json_object_get(entry, "old"), now, "content");
    json_decref(now);
    return change ? error_as(err, ERROR_CONFLICT, "%.400s %s since the fix", path_of(entry), change)
                  : 0;
}

static bool holds_only_saved(const struct root *direct, const struct saved_step *step,
                             const char *folder)
{
    json_t *names = root_list_folder(direct, folder, json_array_size(step->entries));
    bool only_saved = names || errno_is_missing();
    for (size_t i = 0; only_saved && i < json_array_size(names); i++) {
        char *path = xasprintf("%s/%s", folder, json_string_value(json_array_get(names, i)));
        only_saved = saved_step_find(step, SAVED_FILE_KIND, "path", path) &&
                     holds_only_saved(direct, step, path);
        free(path);
    }
    json_decref(names);
    return only_saved;
}

/* A folder that has taken the place of a file or a link must be empty by the time that goes back.
 */
static int check_way_back(const struct root *root, const struct saved_step *step,
                          const json_t *entry, struct error *err)
{
    const struct root direct = root_without_links(root);
    const json_t *old = json_object_get(entry, "old");
    if (file_state_is(old, FILE_STATE_MISSING) || file_state_is(old, FILE_STATE_FOLDER) ||
        holds_only_saved(&direct, step, path_of(entry)))
        return 0;
    return error_as(err, ERROR_CONFLICT, "%.400s has had other files put in it since the fix",
                    path_of(entry));
}

int file_undo_check(const struct root *root, const struct saved_step *step, const json_t *entry,
                    struct error *err)
{
    bool needs_content = false;
    if (check_unchanged(root, step, entry, &needs_content, err) < 0)
        return -1;
    if (needs_content && check_way_back(root, step, entry, err) < 0)
        return -1;
    if (needs_content && json_get_text(entry, "copy") && check_copy(step, entry, err) < 0)
        return -1;
    bool is_first = entry == saved_step_find(step, SAVED_FILE_KIND, NULL, NULL);
    return is_first ? check_room(root, step, err) : 0;
}

/* A folder stays if anything else has been put in it. */
static void remove_made_folders(const struct root *root, const json_t *entry)
{
    size_t i;
    json_t *folder;
    json_array_foreach(json_object_get(entry, "folders"), i, folder)
        replace_folder_with_nothing(root, json_string_value(folder));
}

static int put_back(const struct root *root, const struct saved_step *step, const json_t *entry,
                    const json_t *now)
{
    const json_t *old = json_object_get(entry, "old");
    if (is_old(entry, now))
        return 0;
    if (json_list_has(json_object_get(entry, "folders"), path_of(entry)))
        return 0; /* It goes with the other folders that were made, if it is empty. */
    bool has_content = has_same(old, now, "content");
    if (has_content &&
        (file_state_is(old, FILE_STATE_FILE) || file_state_is(old, FILE_STATE_FOLDER)))
        return replace_attributes(root, path_of(entry), file_state_attributes(old));
    if (!has_content && json_get_flag(entry, "only_attributes"))
        return 0; /* Another entry of this path has the content. */
    char *copy = copy_of(step, entry);
    int rc = file_state_restore(root, path_of(entry), old, copy);
    free(copy);
    return rc;
}

/* Minutes may have passed since the check, in which commands and package managers ran. */
int file_undo_restore(const struct root *root, const struct saved_step *step, const json_t *entry,
                      struct error *err)
{
    if (!still_leads_there(root, step, path_of(entry)))
        return error_set(err, "cannot put back %.400s: it leads somewhere else", path_of(entry));
    const struct root direct = root_without_links(root);
    json_t *now = saved_file_look(&direct, entry, err);
    if (!now)
        return -1;
    replace_drop_draft(&direct, path_of(entry));
    int rc = put_back(&direct, step, entry, now);
    if (rc < 0)
        error_from_errno(err, errno, "cannot put back %.400s", path_of(entry));
    else
        remove_made_folders(&direct, entry);
    json_decref(now);
    return rc;
}

static bool is_as_found(const struct root *root, const json_t *entry)
{
    struct error ignored;
    json_t *now = saved_file_look(root, entry, &ignored),
           *folders = json_object_get(entry, "folders");
    bool same = now && is_old(entry, now);
    json_decref(now);
    const char *outermost =
        json_string_value(json_array_get(folders, json_array_size(folders) - 1));
    int made = outermost ? root_find(root, outermost, false) : -1;
    if (made >= 0)
        close(made);
    return same && made < 0;
}

bool file_undo_is_needless(const struct root *root, const struct saving *saving)
{
    if (!saving_is_wanted(saving))
        return false;
    for (size_t i = saving->entries_before; i < json_array_size(saving->step->entries); i++) {
        json_t *entry = json_array_get(saving->step->entries, i);
        if (is_file_entry(entry) && !is_as_found(root, entry))
            return false;
    }
    return true;
}

static bool is_changed(const struct root *root, const struct saved_step *step, const json_t *entry)
{
    struct error ignored;
    bool needs_content;
    return is_file_entry(entry) && check_unchanged(root, step, entry, &needs_content, &ignored) < 0;
}

void file_undo_expect_changes(const struct root *root, struct saving *saving, const char *fix_id)
{
    struct saved_step *step = saving->step;
    if (!step || !saved_step_find(step, SAVED_FILE_KIND, NULL, NULL))
        return;
    size_t i;
    json_t *entry;
    json_array_foreach(step->entries, i, entry) {
        if (is_changed(root, step, entry))
            return;
    }
    struct error ignored;
    json_put_text(step->status, FILE_UNDO_CHANGING, fix_id);
    saved_step_write_status(step, &ignored);
}

/* Look at the first `count` entries. */
static void accept_changes(const struct root *root, struct saved_step *step, size_t count)
{
    bool amended = false;
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(step->entries, i);
        if (is_changed(root, step, entry)) {
            saved_file_accept_present(root, entry);
            amended = true;
        }
    }
    struct error ignored;
    json_object_del(step->status, FILE_UNDO_CHANGING);
    if (!amended || saved_step_write(step, &ignored) < 0)
        saved_step_write_status(step, &ignored);
}

void file_undo_accept_changes(const struct root *root, struct saving *saving, const char *fix_id)
{
    if (saving->step && text_equal(json_get_text(saving->step->status, FILE_UNDO_CHANGING), fix_id))
        accept_changes(root, saving->step, saving->entries_before);
}

void file_undo_accept_all(const struct root *root, struct saved_step *step)
{
    accept_changes(root, step, json_array_size(step->entries));
}

void file_undo_accept_after_crash(const struct root *root, const char *state, const char *fix_id)
{
    struct saved_step *step = saved_step_open_by_status(state, FILE_UNDO_CHANGING, fix_id);
    if (step)
        file_undo_accept_all(root, step);
    saved_step_close(step);
}
