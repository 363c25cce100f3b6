#include "probes/fs/file_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "probes/fs/draft.h"
#include "sys/file.h"

#define FOLDER_MODE 0755
#define BLOCK_BYTES 4096 /* What a name and the end of a file may add to its size. */

struct file_plan {
    struct journal journal;
    json_t *disk_of; /* By folder: the key in `needs` of its file system. */
    json_t *needs;   /* {folder, bytes} for each file system. */
};

struct file_plan *file_plan_new(const struct root *root, const struct journal_config *config,
                                const char *id)
{
    struct file_plan *plan = NEW(struct file_plan);
    *plan = (struct file_plan){.disk_of = json_object(), .needs = json_object()};
    journal_init(&plan->journal, root, config, id);
    return plan;
}

void file_plan_free(struct file_plan *plan)
{
    journal_fini(&plan->journal);
    json_decref(plan->disk_of);
    json_decref(plan->needs);
    free(plan);
}

const struct journal *file_plan_journal(const struct file_plan *plan)
{
    return &plan->journal;
}

/* Returns 1 with `status` filled in, 0 if there is nothing at the path, or -1. */
static int examine(const struct root *root, const char *path, bool follow, struct stat *status,
                   struct error *err)
{
    int fd = root_find(root, path, follow);
    if (fd < 0 && errno_is_missing())
        return 0;
    if (fd < 0 || fd_close_after(fd, fstat(fd, status)) < 0) {
        error_from_errno(err, errno, "cannot examine %s", path);
        return -1;
    }
    return 1;
}

/* Note the file system of a folder. A missing folder will be made on `disk`, its parent's. */
static int learn_folder(struct file_plan *plan, const char *path, const char *disk,
                        struct error *err)
{
    struct stat status;
    json_t *removal = json_object_get(journal_section(&plan->journal, "paths"), path);
    bool makes_way = plan->journal.config->replaces_anything && json_get_flag(removal, "removed");
    int found = makes_way ? 0 : examine(plan->journal.root, path, true, &status, err);
    if (found < 0)
        return -1;
    if (makes_way)
        json_put_flag(removal, "makes_way", true);
    if (found && !S_ISDIR(status.st_mode))
        return error_set(err, "%s is in the way: %s needs a folder there", path,
                         plan->journal.config->subject);
    if (!found) {
        json_put_int(journal_section(&plan->journal, "made"), path, FOLDER_MODE);
        json_put_text(plan->disk_of, path, disk);
        return 0;
    }
    struct phrase device = count_text(status.st_dev);
    json_put_text(plan->disk_of, path, device.text);
    if (!json_object_get(plan->needs, device.text))
        json_put(plan->needs, device.text, json_pack("{ss}", "folder", path));
    return 0;
}

/* Plan the folders in the first `length` bytes of `path`, and room for `bytes` in the last. */
static int reserve(struct file_plan *plan, const char *path, size_t length, int64_t bytes,
                   struct error *err)
{
    const char *disk = NULL;
    for (size_t end = 0; end <= length; end += 1 + strcspn(path + end + 1, "/")) {
        char *folder = xstrndup(path, end ? end : 1);
        int rc = json_object_get(plan->disk_of, folder) ? 0 : learn_folder(plan, folder, disk, err);
        disk = json_get_text(plan->disk_of, folder);
        free(folder);
        if (rc < 0)
            return -1;
        if (end == length)
            break;
    }
    json_t *need = json_object_get(plan->needs, disk);
    json_put_int(need, "bytes", json_get_int(need, "bytes", 0) + bytes + BLOCK_BYTES);
    return 0;
}

static int add_folder(struct file_plan *plan, const char *path, mode_t mode, int64_t bytes,
                      struct error *err)
{
    if (reserve(plan, path, strlen(path), bytes, err) < 0)
        return -1;
    if (file_plan_makes_folder(plan, path))
        json_put_int(journal_section(&plan->journal, "made"), path, mode | S_IRWXU);
    return 0;
}

int file_plan_add_folder(struct file_plan *plan, const char *path, mode_t mode, struct error *err)
{
    return add_folder(plan, path, mode, 0, err);
}

bool file_plan_makes_folder(const struct file_plan *plan, const char *path)
{
    return json_object_get(journal_section(&plan->journal, "made"), path) != NULL;
}

static json_t *describe_attributes(mode_t mode, uid_t uid, gid_t gid)
{
    return json_pack("{sI sI sI}", "mode", (json_int_t)mode, "uid", (json_int_t)uid, "gid",
                     (json_int_t)gid);
}

int file_plan_add_folder_attributes(struct file_plan *plan, const char *path,
                                    struct attributes wanted, struct error *err)
{
    struct stat old;
    int found =
        file_plan_makes_folder(plan, path) ? 0 : examine(plan->journal.root, path, true, &old, err);
    if (found < 0)
        return -1;
    json_t *sides =
        json_pack("{so}", "new", describe_attributes(wanted.mode, wanted.uid, wanted.gid));
    if (found)
        json_put(sides, "old", describe_attributes(old.st_mode & ALLPERMS, old.st_uid, old.st_gid));
    json_put(journal_section(&plan->journal, "amended"), path, sides);
    return 0;
}

void file_plan_add_pruning(struct file_plan *plan, const char *path)
{
    json_put_flag(journal_section(&plan->journal, "pruned"), path, true);
}

/* As examine(), but only for what a transaction can copy or replace. */
static int examine_file(const struct file_plan *plan, const char *path, struct stat *status,
                        struct error *err)
{
    int found = examine(plan->journal.root, path, false, status, err);
    if (found > 0 && !plan->journal.config->replaces_anything && !S_ISREG(status->st_mode) &&
        !S_ISLNK(status->st_mode))
        return error_set(err, "%s is in the way: it is neither a file nor a link", path);
    return found;
}

/* Put the path in the journal, and take over `entry`. */
static int add_path(struct file_plan *plan, const char *path, json_t *entry, struct error *err)
{
    json_t *paths = journal_section(&plan->journal, "paths");
    struct stat status;
    int found = json_object_get(paths, path)
                    ? error_set(err, "two paths of %s lead to %s on this host",
                                plan->journal.config->subject, path)
                    : examine_file(plan, path, &status, err);
    json_put_int(entry, "number", (int64_t)json_object_size(paths));
    json_put_flag(entry, "existed", found > 0);
    if (found > 0 || (found == 0 && !json_get_flag(entry, "removed")))
        json_object_set(paths, path, entry);
    json_decref(entry);
    return found < 0 ? -1 : 0;
}

int file_plan_add_file(struct file_plan *plan, const char *path, int64_t bytes, struct error *err)
{
    if (reserve(plan, path, (size_t)(strrchr(path, '/') - path), bytes, err) < 0)
        return -1;
    return add_path(plan, path, json_object(), err);
}

int file_plan_add_removal(struct file_plan *plan, const char *path, struct error *err)
{
    return add_path(plan, path, json_pack("{sb}", "removed", true), err);
}

int file_plan_add_copy(struct file_plan *plan, const char *from, const char *to, struct error *err)
{
    struct stat status;
    int found = examine_file(plan, from, &status, err);
    if (found <= 0)
        return found < 0 ? -1 : file_plan_add_removal(plan, to, err);
    if (file_plan_add_file(plan, to, status.st_size, err) < 0)
        return -1;
    json_put_text(json_object_get(journal_section(&plan->journal, "paths"), to), "from", from);
    return 0;
}

static int check_room(const struct file_plan *plan, struct error *err)
{
    const char *disk;
    json_t *need;
    json_object_foreach(plan->needs, disk, need) {
        const char *folder = json_get_text(need, "folder");
        struct statvfs room;
        int fd = root_find(plan->journal.root, folder, true);
        if (fd < 0 || fd_close_after(fd, fstatvfs(fd, &room)) < 0)
            return error_from_errno(err, errno, "cannot examine the disk of %s", folder);
        uint64_t needed = (uint64_t)json_get_int(need, "bytes", 0);
        uint64_t free_bytes = (uint64_t)room.f_bavail * room.f_frsize;
        if (room.f_blocks > 0 && free_bytes < needed)
            return error_set(err, "the disk of %s has %s free, and %s are needed; make room there",
                             folder, count_of(free_bytes, "byte").text, count_text(needed).text);
    }
    return 0;
}

static int make_way(const struct root *root, const struct journal_slot *slot, struct error *err)
{
    (void)root;
    if (json_get_flag(slot->plan, "makes_way") &&
        renameat(slot->folder, slot->name, slot->folder, slot->old_name.text) < 0)
        return error_from_errno(err, errno, "cannot move %s aside", slot->path);
    return 0;
}

static int make_folder(int parent, const char *name, mode_t mode)
{
    if (mkdirat(parent, name, S_IRWXU) < 0)
        return errno == EEXIST ? 0 : -1; /* The journal's own folders are there by now. */
    int folder = draft_open_node(parent, name, S_IFDIR);
    return folder < 0 ? -1 : fd_close_after(folder, chmod(descriptor_path(folder).text, mode));
}

static int make_folders(const struct file_plan *plan, struct error *err)
{
    const char *path, *name;
    json_t *mode;
    json_object_foreach(journal_section(&plan->journal, "made"), path, mode) {
        int parent = root_open_parent(plan->journal.root, path, &name);
        if (parent < 0)
            return error_from_errno(err, errno, "cannot make the folder %s", path);
        int rc = make_folder(parent, name, (mode_t)json_integer_value(mode));
        if (fd_close_after(parent, rc < 0 ? rc : fsync(parent)) < 0)
            return error_from_errno(err, errno, "cannot make the folder %s", path);
    }
    return 0;
}

int file_plan_add_work_space(struct file_plan *plan, int64_t bytes, struct error *err)
{
    return add_folder(plan, plan->journal.config->work_folder, S_IRWXU, bytes, err);
}

int file_plan_prepare(struct file_plan *plan, struct error *err)
{
    const struct journal *journal = &plan->journal;
    int64_t journal_bytes = (int64_t)json_dumpb(journal->document, NULL, 0, JSON_COMPACT);
    if (!journal->config->home && file_plan_add_work_space(plan, journal_bytes, err) < 0)
        return -1;
    if (check_room(plan, err) < 0 || journal_write(journal, err) < 0 ||
        journal_each_slot(journal, make_way, err) < 0 || make_folders(plan, err) < 0)
        return -1;
    return journal_amend_folders(journal, "new", err);
}
