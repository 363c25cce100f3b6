#include "probes/fs/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/fs/replace.h"
#include "sys/file.h"

/* The dot makes programs that read a whole folder pass over it. */
static struct phrase spare_name(json_t *journal, json_t *plan, const char *ending)
{
    struct phrase name;
    snprintf(name.text, sizeof(name.text), ".muster-%.16s-%" PRId64 ".%s",
             json_get_text_or(journal, "token", ""), json_get_int(plan, "number", 0), ending);
    return name;
}

int slot_open(struct slot *slot, const struct root *root, json_t *journal, const char *path)
{
    slot->path = path;
    slot->plan = json_object_get(json_object_get(journal, "paths"), path);
    slot->new_name = spare_name(journal, slot->plan, "new");
    slot->old_name = spare_name(journal, slot->plan, "old");
    slot->folder = root_open_parent(root, path, &slot->name);
    return slot->folder < 0 ? -1 : 0;
}

static int copy_in(const struct slot *slot, FILE *content)
{
    struct stat status;
    if (fstat(fileno(content), &status) < 0)
        return -1;
    struct attributes wanted = {status.st_mode & ALLPERMS, status.st_uid, status.st_gid};
    int old = openat(slot->folder, slot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return old < 0 ? -1 : fd_close_after(old, overwrite_in_place(old, content, wanted));
}

int slot_move_in(const struct slot *slot, const char *spare)
{
    int rc = renameat(slot->folder, spare, slot->folder, slot->name);
    if (rc == 0 || errno != EBUSY)
        return rc;
    int fd = openat(slot->folder, spare, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        errno = errno == ELOOP ? EBUSY : errno; /* A link cannot be copied into a file. */
        return -1;
    }
    FILE *content = fdopen(fd, "r");
    if (!content)
        return fd_close_after(fd, -1);
    rc = copy_in(slot, content);
    int cause = errno;
    fclose(content);
    errno = cause;
    return rc;
}

/* `members` has a path in each folder. */
static int sync_folders(const struct root *root, json_t *members, struct error *err)
{
    const char *folder, *name;
    json_t *member;
    json_object_foreach(members, folder, member) {
        int fd = root_open_parent(root, json_string_value(member), &name);
        if (fd < 0 || fd_close_after(fd, fsync(fd)) < 0)
            return error_from_errno(err, errno, "cannot sync %s/", folder);
    }
    return 0;
}

int journal_each_slot(const struct root *root, json_t *journal, slot_action *act, void *context,
                      struct error *err)
{
    json_t *members = json_object(), *plan;
    const char *path;
    int rc = 0;
    json_object_foreach(json_object_get(journal, "paths"), path, plan) {
        struct slot slot;
        if (slot_open(&slot, root, journal, path) == 0) {
            rc = fd_close_after(slot.folder, act(context, &slot, err));
            json_object_setn_new(members, path, (size_t)(slot.name - path), json_string(path));
        } else if (!errno_is_missing()) {
            rc = error_from_errno(err, errno, "cannot open the folder of %s", path);
        }
        if (rc < 0)
            break;
    }
    rc = rc < 0 ? rc : sync_folders(root, members, err);
    json_decref(members);
    return rc;
}

static int delete_name(const struct slot *slot, const char *name, struct error *err)
{
    if (unlinkat(slot->folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    return error_from_errno(err, errno, "cannot delete %s beside %s", name, slot->path);
}

static int drop_spares(void *context, const struct slot *slot, struct error *err)
{
    (void)context;
    return delete_name(slot, slot->old_name.text, err) < 0
               ? -1
               : delete_name(slot, slot->new_name.text, err);
}

static bool has_name(const struct slot *slot, const char *name)
{
    return faccessat(slot->folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static int put_back(void *context, const struct slot *slot, struct error *err)
{
    if (has_name(slot, slot->old_name.text)) {
        if (slot_move_in(slot, slot->old_name.text) < 0)
            return error_from_errno(err, errno, "cannot put back %s", slot->path);
    } else if (!json_get_flag(slot->plan, "existed") && !has_name(slot, slot->new_name.text) &&
               delete_name(slot, slot->name, err) < 0) {
        return -1;
    }
    return drop_spares(context, slot, err);
}

/* One that something else has put files in stays. */
static void delete_folders(const struct root *root, json_t *folders)
{
    size_t count = json_object_size(folders), i = 0;
    const char **paths = xcalloc(count + 1, sizeof(*paths)), *path, *name;
    json_t *value;
    json_object_foreach(folders, path, value)
        paths[i++] = path;
    while (i > 0) {
        int parent = root_open_parent(root, paths[--i], &name);
        if (parent >= 0)
            fd_close_after(parent, unlinkat(parent, name, AT_REMOVEDIR));
    }
    free(paths);
}

static int empty_work_folder(const struct root *root, struct error *err)
{
    int fd = root_open_folder(root, PATCH_WORK);
    if (fd < 0)
        return errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot open " PATCH_WORK);
    struct dirent **entries = NULL;
    int count = scandirat(fd, ".", &entries, NULL, NULL), cause = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        if (unlinkat(fd, entries[i]->d_name, 0) < 0 && errno != EISDIR)
            cause = errno;
        free(entries[i]);
    }
    free(entries);
    if (!cause && count > 2 && fsync(fd) < 0)
        cause = errno;
    close(fd);
    return cause ? error_from_errno(err, cause, "cannot empty " PATCH_WORK) : 0;
}

static int is_in_phase(const struct root *root, const char *marker, bool *is, struct error *err)
{
    int fd = root_find(root, marker, false);
    *is = fd >= 0;
    if (fd >= 0)
        close(fd);
    return *is || errno_is_missing() ? 0 : error_from_errno(err, errno, "cannot open %s", marker);
}

static int finish_or_undo(const struct root *root, json_t *journal, struct error *err)
{
    bool swapping, committed;
    if (is_in_phase(root, PATCH_WORK "/" PHASE_SWAPPING, &swapping, err) < 0 ||
        is_in_phase(root, PATCH_WORK "/" PHASE_COMMITTED, &committed, err) < 0 ||
        journal_each_slot(root, journal, swapping ? put_back : drop_spares, NULL, err) < 0)
        return -1;
    delete_folders(root, json_object_get(journal, committed ? "pruned" : "made"));
    if (replace_with_nothing(root, PATCH_JOURNAL) < 0)
        return error_from_errno(err, errno, "cannot delete " PATCH_JOURNAL);
    return 0;
}

int journal_settle(const struct root *root, struct error *err)
{
    json_t *journal = root_read_object(root, PATCH_JOURNAL, err);
    if (!journal)
        return -1;
    int rc = json_object_size(journal) > 0 ? finish_or_undo(root, journal, err) : 0;
    json_decref(journal);
    return rc < 0 ? -1 : empty_work_folder(root, err);
}
