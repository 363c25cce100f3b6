/* A transaction up to its beginning: what it will change, and whether there is room for that. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/digest.h"
#include "probes/fs/replace.h"
#include "probes/fs/transaction.h"
#include "sys/file.h"

#define FOLDER_MODE 0755
#define BLOCK_BYTES 4096 /* What a name and the end of a file may add to its size. */
#define TOKEN_BYTES 8

void transaction_init(struct transaction *transaction, const struct root *root, const char *id)
{
    unsigned char random[TOKEN_BYTES] = {0};
    char token[2 * TOKEN_BYTES + 1];
    RAND_bytes(random, sizeof(random));
    hex_encode(token, random, sizeof(random));
    *transaction = (struct transaction){
        .root = root,
        .journal =
            json_pack("{ss ss s{} s{} s{}}", "id", id, "token", token, "paths", "made", "pruned"),
        .disk_of = json_object(),
        .needs = json_object(),
    };
}

void transaction_fini(struct transaction *transaction)
{
    json_decref(transaction->journal);
    json_decref(transaction->disk_of);
    json_decref(transaction->needs);
}

/* 1 with `status` filled in, 0 if there is nothing, or -1. */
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

/* Note the file system of a folder. One that is missing will be made on `disk`, its parent's. */
static int learn_folder(struct transaction *transaction, const char *path, const char *disk,
                        struct error *err)
{
    struct stat status;
    int found = examine(transaction->root, path, true, &status, err);
    if (found < 0)
        return -1;
    if (found && !S_ISDIR(status.st_mode))
        return error_set(err, "%s is in the way: the patch needs a folder there", path);
    if (!found) {
        json_put_int(json_object_get(transaction->journal, "made"), path, FOLDER_MODE);
        json_put_text(transaction->disk_of, path, disk);
        return 0;
    }
    struct phrase device = count_text(status.st_dev);
    json_put_text(transaction->disk_of, path, device.text);
    if (!json_object_get(transaction->needs, device.text))
        json_put(transaction->needs, device.text, json_pack("{ss}", "folder", path));
    return 0;
}

/* Plan the folders in the first `length` bytes of `path`, and room for `bytes` in the last. */
static int reserve(struct transaction *transaction, const char *path, size_t length, int64_t bytes,
                   struct error *err)
{
    const char *disk = NULL;
    for (size_t end = 0; end <= length; end += 1 + strcspn(path + end + 1, "/")) {
        char *folder = xstrndup(path, end ? end : 1);
        int rc = json_object_get(transaction->disk_of, folder)
                     ? 0
                     : learn_folder(transaction, folder, disk, err);
        disk = json_get_text(transaction->disk_of, folder);
        free(folder);
        if (rc < 0)
            return -1;
        if (end == length)
            break;
    }
    json_t *need = json_object_get(transaction->needs, disk);
    json_put_int(need, "bytes", json_get_int(need, "bytes", 0) + bytes + BLOCK_BYTES);
    return 0;
}

int transaction_plan_folder(struct transaction *transaction, const char *path, mode_t mode,
                            int64_t bytes, struct error *err)
{
    if (reserve(transaction, path, strlen(path), bytes, err) < 0)
        return -1;
    if (transaction_makes_folder(transaction, path))
        json_put_int(json_object_get(transaction->journal, "made"), path, mode | S_IRWXU);
    return 0;
}

bool transaction_makes_folder(const struct transaction *transaction, const char *path)
{
    return json_object_get(json_object_get(transaction->journal, "made"), path) != NULL;
}

void transaction_plan_pruning(struct transaction *transaction, const char *path)
{
    json_put_flag(json_object_get(transaction->journal, "pruned"), path, true);
}

/* As examine(), but only for what a transaction can copy or replace. */
static int examine_file(const struct root *root, const char *path, struct stat *status,
                        struct error *err)
{
    int found = examine(root, path, false, status, err);
    if (found > 0 && !S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode))
        return error_set(err, "%s is in the way: it is neither a file nor a link", path);
    return found;
}

/* Takes over `plan`. */
static int add_path(struct transaction *transaction, const char *path, json_t *plan,
                    struct error *err)
{
    json_t *paths = json_object_get(transaction->journal, "paths");
    struct stat status;
    int found = json_object_get(paths, path)
                    ? error_set(err, "two paths of the patch lead to %s on this host", path)
                    : examine_file(transaction->root, path, &status, err);
    json_put_int(plan, "number", (int64_t)json_object_size(paths));
    json_put_flag(plan, "existed", found > 0);
    if (found > 0 || (found == 0 && !json_get_flag(plan, "removed")))
        json_object_set(paths, path, plan);
    json_decref(plan);
    return found < 0 ? -1 : 0;
}

int transaction_plan_file(struct transaction *transaction, const char *path, int64_t bytes,
                          struct error *err)
{
    if (reserve(transaction, path, (size_t)(strrchr(path, '/') - path), bytes, err) < 0)
        return -1;
    return add_path(transaction, path, json_object(), err);
}

int transaction_plan_removal(struct transaction *transaction, const char *path, struct error *err)
{
    return add_path(transaction, path, json_pack("{sb}", "removed", true), err);
}

int transaction_plan_copy(struct transaction *transaction, const char *from, const char *to,
                          struct error *err)
{
    struct stat status;
    int found = examine_file(transaction->root, from, &status, err);
    if (found <= 0)
        return found < 0 ? -1 : transaction_plan_removal(transaction, to, err);
    if (transaction_plan_file(transaction, to, status.st_size, err) < 0)
        return -1;
    json_put_text(json_object_get(json_object_get(transaction->journal, "paths"), to), "from",
                  from);
    return 0;
}

static int check_room(const struct transaction *transaction, struct error *err)
{
    const char *disk;
    json_t *need;
    json_object_foreach(transaction->needs, disk, need) {
        const char *folder = json_get_text(need, "folder");
        struct statvfs room;
        int fd = root_find(transaction->root, folder, true);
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

static int write_journal(const struct transaction *transaction, struct error *err)
{
    struct buf text = {0};
    json_write(&text, transaction->journal);
    FILE *content = fmemopen(text.data, text.length, "r");
    int rc =
        content ? replace_content(transaction->root, PATCH_JOURNAL, content, ATTRIBUTES_KEPT) : -1;
    if (rc < 0)
        error_from_errno(err, errno, "cannot write " PATCH_JOURNAL);
    if (content)
        fclose(content);
    buf_fini(&text);
    return rc;
}

static int make_folders(const struct transaction *transaction, struct error *err)
{
    const char *path, *name;
    json_t *mode;
    json_object_foreach(json_object_get(transaction->journal, "made"), path, mode) {
        int parent = root_open_parent(transaction->root, path, &name);
        if (parent < 0)
            return error_from_errno(err, errno, "cannot make the folder %s", path);
        /* The journal's own folders are there by now. */
        int rc = mkdirat(parent, name, S_IRWXU) == 0
                     ? fchmodat(parent, name, (mode_t)json_integer_value(mode), 0)
                 : errno == EEXIST ? 0
                                   : -1;
        if (fd_close_after(parent, rc < 0 ? rc : fsync(parent)) < 0)
            return error_from_errno(err, errno, "cannot make the folder %s", path);
    }
    return 0;
}

int transaction_begin(struct transaction *transaction, struct error *err)
{
    int64_t journal_bytes = (int64_t)json_dumpb(transaction->journal, NULL, 0, JSON_COMPACT);
    if (transaction_plan_folder(transaction, PATCH_WORK, S_IRWXU, journal_bytes, err) < 0 ||
        check_room(transaction, err) < 0 || write_journal(transaction, err) < 0)
        return -1;
    return make_folders(transaction, err);
}
