#include "probes/fs/saved_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/fs/draft.h"
#include "sys/file.h"

/* A copy that is not required must not hold a fix up, nor keep the room that a removal frees. */
#define OPTIONAL_COPY_BYTES_MAX (64 << 20)

/* Where a write arrives, even through a broken link. The caller frees the path. */
static char *resolve_for_writing(const struct root *root, const char *path)
{
    char *resolved = root_resolve(root, path, false);
    for (int links = 0; resolved && links <= ROOT_LINKS_MAX; links++) {
        char target[PATH_MAX] = "";
        int found = root_find(root, resolved, false);
        if (found < 0 ||
            fd_close_after(found, (int)readlinkat(found, "", target, sizeof(target) - 1)) < 0)
            break;
        *strrchr(resolved, '/') = '\0';
        char *next = xasprintf("%s/%s", target[0] == '/' ? "" : resolved, target);
        free(resolved);
        resolved = root_resolve(root, next, false);
        free(next);
    }
    return resolved;
}

static json_t *resolve(const struct root *root, const struct file_change *change, struct error *err)
{
    char *path = change->type == FILE_WRITE
                     ? resolve_for_writing(root, change->path)
                     : root_resolve(root, change->path, change->type == FILE_SET_ATTRIBUTES);
    json_t *text = path ? json_string(path[0] ? path : "/") : NULL;
    if (!text)
        error_from_errno(err, path ? EILSEQ : errno, "cannot find %.400s", change->path);
    free(path);
    return text;
}

static json_t *missing_folders(const struct root *root, const char *path)
{
    json_t *folders = json_array();
    char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
        *slash = '\0';
        int found = root_find(root, folder, false);
        if (found >= 0) {
            close(found);
            break;
        }
        json_array_append_new(folders, json_string(folder));
    }
    free(folder);
    return folders;
}

static int describe_new_content(FILE *content, json_t *state)
{
    EVP_MD_CTX *digest = digest_start();
    char chunk[65536];
    int64_t bytes = 0;
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), content)) > 0; bytes += (int64_t)got)
        digest_add(digest, chunk, got);
    file_state_put_hash(state, digest_finish(digest).hex);
    json_put_int(state, "bytes", bytes);
    return ferror(content) ? -1 : fseeko(content, 0, SEEK_SET);
}

/* The state that the change should lead to. */
static json_t *foresee(const struct file_change *change, json_t *old, struct error *err)
{
    if (change->type == FILE_REMOVE)
        return json_pack("{ss}", "content", FILE_STATE_MISSING);
    if (change->type == FILE_LINK) {
        json_t *link = json_object();
        file_state_put_target(link, change->target);
        return link;
    }
    json_t *state = json_copy(old);
    if (change->type == FILE_WRITE && file_state_is(old, FILE_STATE_MISSING))
        json_put_int(state, "mode", NEW_FILE_MODE);
    if (change->wanted.mode != ATTRIBUTES_KEPT.mode)
        json_put_int(state, "mode", change->wanted.mode);
    if (change->wanted.uid != ATTRIBUTES_KEPT.uid)
        json_put_int(state, "uid", change->wanted.uid);
    if (change->wanted.gid != ATTRIBUTES_KEPT.gid)
        json_put_int(state, "gid", change->wanted.gid);
    if (change->type != FILE_WRITE || describe_new_content(change->content, state) == 0)
        return state;
    error_from_errno(err, errno, "cannot read the new content");
    json_decref(state);
    return NULL;
}

static int write_copy(FILE *content, const char *path)
{
    unlink(path); /* A crash may have left one, with no entry. */
    int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copy < 0 ? -1 : fd_close_after(copy, stream_copy(content, copy) < 0 ? -1 : fsync(copy));
}

/* A copy that is not required must not take the room that the fix itself needs. */
static int claim_room(struct saving *saving, int64_t old_bytes, int64_t new_bytes,
                      struct error *err)
{
    if (saving_claim_room(saving, old_bytes, err) < 0)
        return -1;
    return saving->is_required
               ? 0
               : folder_check_room(saving->step->folder, (uint64_t)(old_bytes + new_bytes), err);
}

/* An undo gives the copy to the owner in `old`, so it must not be of a file that was slipped in. */
static FILE *open_as_described(const struct root *root, const char *path, const json_t *old,
                               struct error *err)
{
    const struct root direct = root_without_links(root);
    struct attributes described = file_state_attributes(old);
    struct stat status;
    FILE *content = root_read(&direct, path, err);
    if (!content ||
        (fstat(fileno(content), &status) == 0 && status.st_uid == described.uid &&
         status.st_gid == described.gid && (status.st_mode & ALLPERMS) == described.mode))
        return content;
    fclose(content);
    error_set(err, "%.400s was replaced while it was being saved", path);
    return NULL;
}

/* The hash is that of the copy, since the file may change while it is read. */
static int copy_content(struct saving *saving, const struct root *root, json_t *entry,
                        struct error *err)
{
    json_t *old = json_object_get(entry, "old");
    const char *path = json_get_text(entry, "path");
    FILE *content = open_as_described(root, path, old, err);
    if (!content)
        return -1;

    json_put(entry, "copy", json_sprintf("file-%zu", json_array_size(saving->step->entries)));
    char *copy = saved_step_path(saving->step, json_get_text(entry, "copy"));
    struct digest digest;
    int rc = write_copy(content, copy) < 0
                 ? error_from_errno(err, errno, "cannot copy %.400s", path)
                 : file_digest(copy, &digest, err);
    if (rc == 0)
        file_state_put_hash(old, digest.hex);
    else
        unlink(copy);
    free(copy);
    fclose(content);
    return rc;
}

static int claim_and_copy(struct saving *saving, const struct root *root, json_t *entry,
                          int64_t new_bytes, struct error *err)
{
    if (claim_room(saving, json_get_int(json_object_get(entry, "old"), "bytes", 0), new_bytes,
                   err) < 0)
        return error_prefix(err, "%.400s", json_get_text(entry, "path"));
    return copy_content(saving, root, entry, err);
}

json_t *saved_file_capture(struct saving *saving, const struct root *root, const char *path,
                           struct error *err)
{
    json_t *old = file_state_read(root, path, false, err);
    if (!old)
        return NULL;
    json_t *entry = json_pack("{ss ss so s[] so}", "kind", SAVED_FILE_KIND, "path", path, "old",
                              old, "new", "folders", missing_folders(root, path));
    if (file_state_is(old, FILE_STATE_FILE) && copy_content(saving, root, entry, err) < 0)
        json_set_ref(&entry, NULL);
    return entry;
}

/* The entry that this fix has added for a path, or NULL. */
static json_t *find_own_entry(const struct saving *saving, const json_t *path)
{
    json_t *entries = saving->step->entries;
    for (size_t i = saving->entries_before; i < json_array_size(entries); i++) {
        if (json_equal(json_object_get(json_array_get(entries, i), "path"), path))
            return json_array_get(entries, i);
    }
    return NULL;
}

static int check_size(const struct saving *saving, const struct file_change *change,
                      const json_t *old, struct error *err)
{
    if (saving->is_required || change->type == FILE_SET_ATTRIBUTES ||
        json_get_int(old, "bytes", 0) <= OPTIONAL_COPY_BYTES_MAX)
        return 0;
    return error_set(err, "%.400s has more than %s, and is saved only by a rollout with \"undo\"",
                     change->path, count_of(OPTIONAL_COPY_BYTES_MAX, "byte").text);
}

static int add_entry(struct saving *saving, const struct root *root,
                     const struct file_change *change, json_t *path, struct error *err)
{
    json_t *old = file_state_read(root, json_string_value(path), false, err);
    bool fits = old && check_size(saving, change, old, err) == 0;
    json_t *foreseen = fits ? foresee(change, old, err) : NULL;
    if (!foreseen) {
        json_decref(old);
        return -1;
    }
    json_t *entry = json_pack("{sO so s[o]}", "path", path, "old", old, "new", foreseen);
    if (change->type == FILE_LINK && file_state_is(old, FILE_STATE_FOLDER)) /* It goes first. */
        json_array_append_new(json_object_get(entry, "new"),
                              json_pack("{ss}", "content", FILE_STATE_MISSING));
    if (change->type == FILE_WRITE || change->type == FILE_LINK)
        json_put(entry, "folders", missing_folders(root, json_string_value(path)));
    if (change->type == FILE_SET_ATTRIBUTES) {
        json_put_flag(entry, "only_attributes", true);
    } else if (file_state_is(old, FILE_STATE_FILE) &&
               claim_and_copy(saving, root, entry, json_get_int(foreseen, "bytes", 0), err) < 0) {
        json_decref(entry);
        return -1;
    }
    return saving_add(saving, SAVED_FILE_KIND, entry, err);
}

int saved_file_add(struct saving *saving, const struct root *root, const struct file_change *change,
                   struct error *err)
{
    if (!saving_is_wanted(saving))
        return 0;
    json_t *path = resolve(root, change, err);
    int rc = !path                          ? -1
             : find_own_entry(saving, path) ? 0
                                            : add_entry(saving, root, change, path, err);
    json_decref(path);
    return rc < 0 ? saving_fall_short(saving, err) : 0;
}

json_t *saved_file_look(const struct root *root, const json_t *entry, struct error *err)
{
    const struct root direct = root_without_links(root);
    return file_state_read(&direct, json_get_text_or(entry, "path", ""),
                           !json_get_flag(entry, "only_attributes"), err);
}

void saved_file_accept_present(const struct root *root, json_t *entry)
{
    struct error ignored;
    json_array_append_new(json_object_get(entry, "new"), saved_file_look(root, entry, &ignored));
}

static json_t *entry_being_written(const struct saving *saving, const struct root *root,
                                   const char *path)
{
    struct error ignored;
    const struct file_change change = {.path = path, .type = FILE_WRITE};
    json_t *resolved = saving_is_wanted(saving) ? resolve(root, &change, &ignored) : NULL;
    json_t *entry = resolved ? find_own_entry(saving, resolved) : NULL;
    json_decref(resolved);
    return entry;
}

int saved_file_begin_overwrite(struct saving *saving, const struct root *root, const char *path,
                               struct error *err)
{
    json_t *entry = entry_being_written(saving, root, path);
    if (!entry)
        return 0;
    json_put_flag(entry, "torn", true);
    return saved_step_write(saving->step, err) < 0 ? saving_fall_short(saving, err) : 0;
}

/* The file may not read as it was written: the write may have failed, or it may lie in /proc. */
void saved_file_end_overwrite(struct saving *saving, const struct root *root, const char *path)
{
    struct error ignored;
    json_t *entry = entry_being_written(saving, root, path);
    if (!entry)
        return;
    saved_file_accept_present(root, entry);
    json_object_del(entry, "torn");
    saved_step_write(saving->step, &ignored);
}
