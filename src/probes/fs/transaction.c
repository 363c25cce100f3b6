/* A transaction that has begun: staging, swapping and committing. */
#include "probes/fs/transaction.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/fs/journal.h"
#include "probes/fs/replace.h"
#include "sys/file.h"

#define JSON_MODE 0644

int write_from_stream(void *stream, int fd, struct error *err)
{
    return stream_copy(stream, fd) < 0 ? error_from_errno(err, errno, "cannot copy") : 0;
}

static int write_from_json(void *object, int fd, struct error *err)
{
    struct buf text = {0};
    json_write(&text, object);
    int rc = fd_write_all(fd, text.data, text.length);
    if (rc < 0)
        error_from_errno(err, errno, "cannot write");
    buf_fini(&text);
    return rc;
}

/* What a new file is to be. */
struct draft {
    content_writer *fill;
    void *context;
    mode_t mode;
    int model;    /* Whose owner and extended attributes it takes; or -1. */
    bool is_copy; /* It takes the times as well. */
};

/* The order matters: a write or a chown clears setuid bits and capabilities. */
static int dress(int fd, const struct draft *draft)
{
    struct stat model = {0};
    if (draft->model >= 0 &&
        (fstat(draft->model, &model) < 0 || fchown(fd, model.st_uid, model.st_gid) < 0))
        return -1;
    if (S_ISREG(model.st_mode) && copy_extended_attributes(draft->model, fd) < 0)
        return -1;
    if (draft->is_copy && futimens(fd, (struct timespec[]){model.st_atim, model.st_mtim}) < 0)
        return -1;
    return fchmod(fd, draft->mode) < 0 ? -1 : fsync(fd);
}

static int write_draft(const struct slot *slot, const struct draft *draft, struct error *err)
{
    int fd = openat(slot->folder, slot->new_name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    if (fd >= 0 && draft->fill(draft->context, fd, err) < 0)
        return fd_close_after(fd, error_prefix(err, "%s", slot->path));
    if (fd < 0 || fd_close_after(fd, dress(fd, draft)) < 0)
        return error_from_errno(err, errno, "cannot write %s", slot->path);
    return 0;
}

int transaction_stage_file(struct transaction *transaction, const char *path, mode_t mode,
                           content_writer *fill, void *context, struct error *err)
{
    struct slot slot;
    if (slot_open(&slot, transaction->root, transaction->journal, path) < 0)
        return error_from_errno(err, errno, "cannot open the folder of %s", path);
    int old = openat(slot.folder, slot.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int rc = write_draft(&slot, &(struct draft){fill, context, mode, old, false}, err);
    if (old >= 0)
        close(old);
    return fd_close_after(slot.folder, rc);
}

int transaction_stage_json(struct transaction *transaction, const char *path, json_t *object,
                           struct error *err)
{
    return transaction_stage_file(transaction, path, JSON_MODE, write_from_json, object, err);
}

int transaction_stage_link(struct transaction *transaction, const char *path, const char *target,
                           struct error *err)
{
    struct slot slot;
    if (slot_open(&slot, transaction->root, transaction->journal, path) < 0 ||
        fd_close_after(slot.folder, symlinkat(target, slot.folder, slot.new_name.text)) < 0)
        return error_from_errno(err, errno, "cannot make the link %s", path);
    return 0;
}

static int copy_link(const struct slot *slot, int source, const struct stat *status)
{
    char target[PATH_MAX + 1] = "";
    if (readlinkat(source, "", target, PATH_MAX) < 0 ||
        symlinkat(target, slot->folder, slot->new_name.text) < 0)
        return -1;
    return fchownat(slot->folder, slot->new_name.text, status->st_uid, status->st_gid,
                    AT_SYMLINK_NOFOLLOW);
}

static int copy_from(const struct slot *slot, const char *from, int source, struct error *err)
{
    struct stat status;
    if (fstat(source, &status) < 0 ||
        (S_ISLNK(status.st_mode) && copy_link(slot, source, &status) < 0))
        return error_from_errno(err, errno, "cannot copy %s", from);
    if (S_ISLNK(status.st_mode))
        return 0;
    if (!S_ISREG(status.st_mode))
        return error_set(err, "%s is no longer a file", from);
    FILE *content = fopen(descriptor_path(source).text, "re");
    if (!content)
        return error_from_errno(err, errno, "cannot read %s", from);
    const struct draft draft = {write_from_stream, content, status.st_mode & ALLPERMS, source,
                                true};
    int rc = write_draft(slot, &draft, err);
    fclose(content);
    return rc;
}

static int stage_copy(void *context, const struct slot *slot, struct error *err)
{
    const struct transaction *transaction = context;
    const char *from = json_get_text(slot->plan, "from");
    if (!from)
        return 0;
    int source = root_find(transaction->root, from, false);
    if (source < 0)
        return error_from_errno(err, errno, "cannot open %s", from);
    return fd_close_after(source, copy_from(slot, from, source, err));
}

/* If a mount point is read-only, or a program that runs, its old content could not be put back
 * either, and the journal would bar every later patch. Only opening it tells. */
static int check_writable(const struct slot *slot, int old, struct error *err)
{
    int fd = open(descriptor_path(old).text, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot write %s, which is a mount point", slot->path);
    close(fd);
    return 0;
}

/* A mount point can have no second name, and cannot be moved, so it is kept as a copy. */
static int copy_old(const struct slot *slot, struct error *err)
{
    int old = openat(slot->folder, slot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (old < 0)
        return error_from_errno(err, errno, "cannot open %s", slot->path);
    struct slot backup = *slot;
    backup.new_name = slot->old_name;
    int rc = copy_from(&backup, slot->path, old, err);
    return fd_close_after(old, rc < 0 ? rc : check_writable(slot, old, err));
}

/* A second name keeps the old file in its place until the rename. Where there can be none, as on
 * FAT, the old file is moved aside at the last moment. */
static int keep_old(void *context, const struct slot *slot, struct error *err)
{
    (void)context;
    if (json_get_flag(slot->plan, "removed"))
        return 0;
    int rc = linkat(slot->folder, slot->name, slot->folder, slot->old_name.text, 0);
    if (rc < 0 && errno != EXDEV)
        return 0;
    json_put_flag(slot->plan, "kept", true);
    return rc < 0 ? copy_old(slot, err) : 0;
}

static int swap_slot(void *context, const struct slot *slot, struct error *err)
{
    (void)context;
    int folder = slot->folder;
    if (!json_get_flag(slot->plan, "kept") &&
        renameat(folder, slot->name, folder, slot->old_name.text) < 0 && errno != ENOENT)
        return error_from_errno(err, errno, "cannot move %s aside", slot->path);
    if (!json_get_flag(slot->plan, "removed") && slot_move_in(slot, slot->new_name.text) < 0)
        return error_from_errno(err, errno, "cannot replace %s", slot->path);
    return 0;
}

static int enter_phase(const struct transaction *transaction, bool committed, struct error *err)
{
    int work = root_open_folder(transaction->root, PATCH_WORK);
    if (work < 0)
        return error_from_errno(err, errno, "cannot open " PATCH_WORK);
    int rc = committed ? renameat(work, PHASE_SWAPPING, work, PHASE_COMMITTED)
                       : mknodat(work, PHASE_SWAPPING, S_IFREG | S_IRUSR, 0);
    if (fd_close_after(work, rc < 0 ? rc : fsync(work)) < 0)
        return error_from_errno(err, errno, "cannot write in " PATCH_WORK);
    return 0;
}

int transaction_swap(struct transaction *transaction, struct error *err)
{
    const struct root *root = transaction->root;
    if (journal_each_slot(root, transaction->journal, stage_copy, transaction, err) < 0 ||
        journal_each_slot(root, transaction->journal, keep_old, NULL, err) < 0 ||
        enter_phase(transaction, false, err) < 0)
        return -1;
    return journal_each_slot(root, transaction->journal, swap_slot, NULL, err);
}

int transaction_commit(struct transaction *transaction, struct error *err)
{
    return enter_phase(transaction, true, err);
}
