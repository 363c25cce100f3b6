#include "probes/fs/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.h"

/* What a spare file is to be. */
struct spare {
    content_writer *fill;
    void *context;
    struct attributes wanted;
    int model;    /* The file whose other attributes it takes, or -1. */
    bool is_copy; /* It takes the model's times as well. */
};

static int write_spare(const struct journal_slot *slot, const struct spare *spare,
                       struct error *err)
{
    int fd = openat(slot->folder, slot->new_name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    if (fd >= 0 && spare->fill(spare->context, fd, err) < 0)
        return fd_close_after(fd, error_prefix(err, "%s", slot->path));
    if (fd < 0 ||
        fd_close_after(fd, draft_finish(fd, spare->model, spare->wanted, spare->is_copy)) < 0)
        return error_from_errno(err, errno, "cannot write %s", slot->path);
    return 0;
}

int swap_stage_file(const struct journal *journal, const char *path, struct attributes wanted,
                    content_writer *fill, void *context, struct error *err)
{
    struct journal_slot slot;
    if (journal_slot_open(&slot, journal, path) < 0)
        return error_from_errno(err, errno, "cannot open the folder of %s", path);
    int old = openat(slot.folder, slot.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int rc = write_spare(&slot, &(struct spare){fill, context, wanted, old, false}, err);
    if (old >= 0)
        close(old);
    return fd_close_after(slot.folder, rc);
}

int swap_stage_link(const struct journal *journal, const char *path, const char *target,
                    struct error *err)
{
    struct journal_slot slot;
    if (journal_slot_open(&slot, journal, path) < 0 ||
        fd_close_after(slot.folder, symlinkat(target, slot.folder, slot.new_name.text)) < 0)
        return error_from_errno(err, errno, "cannot make the link %s", path);
    return 0;
}

static int copy_link(const struct journal_slot *slot, int source, const struct stat *status)
{
    char target[PATH_MAX + 1] = "";
    if (readlinkat(source, "", target, PATH_MAX) < 0)
        return -1;
    return draft_make_link(slot->folder, slot->new_name.text, target,
                           attributes_complete(ATTRIBUTES_KEPT, status));
}

static int copy_from(const struct journal_slot *slot, const char *from, int source,
                     struct error *err)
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
    const struct spare copy = {content_from_stream, content, ATTRIBUTES_KEPT, source, true};
    int rc = write_spare(slot, &copy, err);
    fclose(content);
    return rc;
}

static int stage_copy(const struct root *root, const struct journal_slot *slot, struct error *err)
{
    const char *from = json_get_text(slot->plan, "from");
    if (!from)
        return 0;
    int source = root_find(root, from, false);
    if (source < 0)
        return error_from_errno(err, errno, "cannot open %s", from);
    return fd_close_after(source, copy_from(slot, from, source, err));
}

/* If a mount point is read-only, or a program that runs, its old content could not be put back
 * either, and the journal would bar every later change. Only opening it tells. */
static int check_writable(const struct journal_slot *slot, int old, struct error *err)
{
    int fd = open(descriptor_path(old).text, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot write %s, which is a mount point", slot->path);
    close(fd);
    return 0;
}

/* A mount point can have no second name, and cannot be moved, so it is kept as a copy. */
static int copy_old(const struct journal_slot *slot, struct error *err)
{
    int old = openat(slot->folder, slot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (old < 0)
        return error_from_errno(err, errno, "cannot open %s", slot->path);
    struct journal_slot backup = *slot;
    backup.new_name = slot->old_name;
    int rc = copy_from(&backup, slot->path, old, err);
    return fd_close_after(old, rc < 0 ? rc : check_writable(slot, old, err));
}

/* A second name keeps the old file in its place until the rename. Where there can be none, as on
 * FAT, the old file is moved aside at the last moment. */
static int keep_old(const struct root *root, const struct journal_slot *slot, struct error *err)
{
    (void)root;
    if (json_get_flag(slot->plan, "removed"))
        return 0;
    int rc = linkat(slot->folder, slot->name, slot->folder, slot->old_name.text, 0);
    if (rc < 0 && errno != EXDEV)
        return 0;
    json_put_flag(slot->plan, "kept", true);
    return rc < 0 ? copy_old(slot, err) : 0;
}

static int swap_slot(const struct root *root, const struct journal_slot *slot, struct error *err)
{
    (void)root;
    int folder = slot->folder;
    if (json_get_flag(slot->plan, "makes_way"))
        return 0;
    if (!json_get_flag(slot->plan, "kept") &&
        renameat(folder, slot->name, folder, slot->old_name.text) < 0 && errno != ENOENT)
        return error_from_errno(err, errno, "cannot move %s aside", slot->path);
    if (!json_get_flag(slot->plan, "removed") &&
        journal_slot_move_in(slot, slot->new_name.text) < 0)
        return error_from_errno(err, errno, "cannot replace %s", slot->path);
    return 0;
}

int swap_all(const struct journal *journal, struct error *err)
{
    if (journal_each_slot(journal, stage_copy, err) < 0 ||
        journal_each_slot(journal, keep_old, err) < 0 ||
        journal_enter_phase(journal, JOURNAL_SWAPPING, err) < 0)
        return -1;
    return journal_each_slot(journal, swap_slot, err);
}
