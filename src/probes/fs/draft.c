#include "probes/fs/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "probes/fs/folder.h"
#include "probes/fs/root.h"
#include "sys/file.h"

int stream_copy(FILE *content, int draft)
{
    char chunk[65536];
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), content)) > 0;) {
        if (fd_write_all(draft, chunk, got) < 0)
            return -1;
    }
    return ferror(content) ? -1 : 0;
}

int content_from_stream(void *stream, int fd, struct error *err)
{
    return stream_copy(stream, fd) < 0 ? error_from_errno(err, errno, "cannot copy") : 0;
}

int content_from_json(void *object, int fd, struct error *err)
{
    struct buf text = {0};
    json_write(&text, object);
    int rc = fd_write_all(fd, text.data, text.length);
    if (rc < 0)
        error_from_errno(err, errno, "cannot write");
    buf_fini(&text);
    return rc;
}

/* The order matters: a write or a chown clears setuid bits and capabilities. */
int draft_finish(int draft, int model, struct attributes wanted, bool keep_times)
{
    struct stat status = {.st_mode = NEW_FILE_MODE, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1};
    if (model >= 0 && fstat(model, &status) < 0)
        return -1;
    bool has_attributes = S_ISREG(status.st_mode);
    if (!has_attributes)
        status.st_mode = NEW_FILE_MODE; /* A link's own mode would let anyone write the file. */
    wanted = attributes_complete(wanted, &status);

    bool has_owner = wanted.uid != ATTRIBUTES_KEPT.uid || wanted.gid != ATTRIBUTES_KEPT.gid;
    if (has_owner && fchown(draft, wanted.uid, wanted.gid) < 0)
        return -1;
    if (wanted.extended ? attributes_write_extended(draft, wanted.extended) < 0
                        : has_attributes && attributes_copy_extended(model, draft) < 0)
        return -1;
    if (keep_times && futimens(draft, (struct timespec[]){status.st_atim, status.st_mtim}) < 0)
        return -1;
    return fchmod(draft, wanted.mode) < 0 ? -1 : fsync(draft);
}

static int stop_at_any_name(void *context, int folder, const char *name)
{
    (void)context;
    (void)folder;
    (void)name;
    return 1;
}

int draft_open_node(int folder, const char *name, mode_t type)
{
    struct stat status;
    int node = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (node < 0 || fstat(node, &status) < 0)
        return node < 0 ? -1 : fd_close_after(node, -1);
    if ((status.st_mode & S_IFMT) == type &&
        (S_ISDIR(type) ? folder_each(node, stop_at_any_name, NULL) == 0 : status.st_nlink <= 1))
        return node;
    errno = EAGAIN;
    return fd_close_after(node, -1);
}

int draft_make_link(int folder, const char *name, const char *target, struct attributes wanted)
{
    int link = symlinkat(target, folder, name) < 0 ? -1 : draft_open_node(folder, name, S_IFLNK);
    return link < 0
               ? -1
               : fd_close_after(link, fchownat(link, "", wanted.uid, wanted.gid, AT_EMPTY_PATH));
}

int require_regular_file(int fd, struct stat *status)
{
    if (fstat(fd, status) < 0)
        return -1;
    if (S_ISREG(status->st_mode))
        return 0;
    errno = S_ISDIR(status->st_mode) ? EISDIR : ENOTSUP;
    return -1;
}

/* Room is claimed first where the file system can, so that a full disk leaves the old content. */
static int overwrite(int fd, int old, FILE *content, struct attributes meanwhile)
{
    off_t length = fseeko(content, 0, SEEK_END) < 0 ? -1 : ftello(content);
    if (length < 0 || fseeko(content, 0, SEEK_SET) < 0)
        return -1;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, length) < 0 && (errno == ENOSPC || errno == EDQUOT))
        return -1;
    if (attributes_set(old, meanwhile) < 0 || stream_copy(content, fd) < 0)
        return -1;
    return ftruncate(fd, length) < 0 ? -1 : fsync(fd);
}

int overwrite_in_place(int old, FILE *content, struct attributes wanted)
{
    struct stat status;
    if (require_regular_file(old, &status) < 0)
        return -1;

    /* While the file may hold either content, allow only what both modes do. */
    wanted = attributes_complete(wanted, &status);
    struct attributes meanwhile = {wanted.mode & status.st_mode, wanted.uid, wanted.gid, NULL};
    int fd = open(descriptor_path(old).text, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_close_after(fd, overwrite(fd, old, content, meanwhile)) < 0)
        return -1;
    return attributes_set(old, wanted);
}
