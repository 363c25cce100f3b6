#include "sys/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/text.h"

int fd_read_all(int fd, size_t bytes_max, struct buf *out, struct error *err)
{
    char chunk[16384];
    for (size_t total = 0;;) {
        ssize_t got = read(fd, chunk, sizeof(chunk));
        if (got == 0)
            return 0;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_from_errno(err, errno, "cannot read");
        total += (size_t)got;
        if (total > bytes_max)
            return error_invalid(err, "larger than the limit of %s",
                                 count_of(bytes_max, "byte").text);
        buf_add(out, chunk, (size_t)got);
    }
}

int file_read(const char *path, size_t bytes_max, struct buf *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        int cause = errno;
        error_from_errno(err, cause, "cannot open %s", path);
        err->kind = cause == ENOENT ? ERROR_NOT_FOUND : ERROR_FAILED;
        return -1;
    }
    int rc = fd_read_all(fd, bytes_max, out, err);
    close(fd);
    return rc < 0 ? error_prefix(err, "%s", path) : 0;
}

int file_digest(const char *path, struct digest *digest, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_from_errno(err, errno, "cannot open %s", path);
    EVP_MD_CTX *context = digest_start();
    char chunk[65536];
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), file)) > 0;)
        digest_add(context, chunk, got);
    int rc = ferror(file) ? error_from_errno(err, errno, "cannot read %s", path) : 0;
    *digest = digest_finish(context);
    fclose(file);
    return rc;
}

bool file_name_is_backup(const char *name)
{
    /* Vim counts its swap files down from .swp. Further down lies .swf, which is content. */
    static const char *const patterns[] = {"?*~",    "#*#",     ".#*",    "?*.sw[n-p]",
                                           "?*.bak", "?*.orig", "?*.rej", "?*.kate-swp"};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

int fd_write_all(int fd, const void *data, size_t length)
{
    for (size_t written = 0; written < length;) {
        ssize_t put = write(fd, (const char *)data + written, length - written);
        if (put < 0 && errno != EINTR)
            return -1;
        written += put > 0 ? (size_t)put : 0;
    }
    return 0;
}

int fd_close_after(int fd, int rc)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return rc;
}

int file_sync_parent(const char *path)
{
    char *copy = xstrdup(path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    return fd < 0 ? -1 : fd_close_after(fd, fsync(fd));
}

static int write_new(const char *path, const void *data, size_t length, mode_t mode)
{
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    bool failed = fd_write_all(fd, data, length) < 0 || fchmod(fd, mode) < 0 || fsync(fd) < 0;
    return fd_close_after(fd, failed ? -1 : 0);
}

int file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *err)
{
    int rc = 0;
    char *draft = xasprintf("%s.tmp", path);
    if (write_new(draft, data, length, mode) < 0 || rename(draft, path) < 0 ||
        file_sync_parent(path) < 0) {
        rc = error_from_errno(err, errno, "cannot write %s", path);
        unlink(draft);
    }
    free(draft);
    return rc;
}

static int make_one(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0 ? file_sync_parent(path) == 0 : errno == EEXIST)
        return 0;
    return error_from_errno(err, errno, "cannot make the folder %s", path);
}

int file_replace_json(const char *path, const json_t *value, struct error *err)
{
    struct buf text = {0};
    json_write(&text, value);
    int rc = file_replace(path, text.data, text.length, 0600, err);
    buf_fini(&text);
    return rc;
}

int file_update(const char *path, const char *text, mode_t mode, struct error *err)
{
    struct buf old = {0};
    struct error unreadable;
    size_t length = strlen(text);
    bool same =
        file_read(path, length, &old, &unreadable) == 0 && strcmp(buf_text(&old), text) == 0;
    buf_fini(&old);
    return same ? 0 : file_replace(path, text, length, mode, err);
}

int folder_make(const char *path, mode_t mode, struct error *err)
{
    int rc = 0;
    for (size_t at = strspn(path, "/"); rc == 0 && path[at];) {
        size_t end = at + strcspn(path + at, "/");
        at = end + strspn(path + end, "/");
        char *prefix = xstrndup(path, end);
        rc = make_one(prefix, path[at] ? 0755 : mode, err);
        free(prefix);
    }
    return rc;
}

static FTS *tree_open(const char *path)
{
    return fts_open((char *const[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV,
                    NULL);
}

int64_t tree_bytes(const char *path)
{
    int64_t bytes = 0;
    FTS *tree = tree_open(path);
    for (FTSENT *item; tree && (item = fts_read(tree));)
        bytes += item->fts_info == FTS_F ? item->fts_statp->st_size : 0;
    if (tree)
        fts_close(tree);
    return bytes;
}

void tree_remove(const char *path)
{
    FTS *tree = tree_open(path);
    for (FTSENT *item; tree && (item = fts_read(tree));) {
        if (item->fts_info != FTS_D) /* A folder comes again, after what is in it. */
            remove(item->fts_path);
    }
    if (tree)
        fts_close(tree);
}

int folder_check_room(const char *path, uint64_t bytes, struct error *err)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0 || disk.f_blocks == 0) /* The room is unknown, so try. */
        return 0;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (bytes <= free_bytes)
        return 0;
    error_set(err, "no space in %s: it needs %s and has %s free", path,
              count_of(bytes, "byte").text, count_text(free_bytes).text);
    err->errnum = ENOSPC;
    return -1;
}

int folder_lock(const char *path, const char *program, struct error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open the folder %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    if (errno == EWOULDBLOCK)
        error_as(err, ERROR_CONFLICT,
                 "%s is locked: another %s is already running on it; stop that one or use another "
                 "folder",
                 path, program);
    else
        error_from_errno(err, errno, "cannot lock %s", path);
    return fd_close_after(fd, -1);
}

size_t open_files_raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
    return (size_t)(setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur);
}
