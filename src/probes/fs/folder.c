#include "probes/fs/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/file.h"

#define FDINFO_BYTES_MAX 4096
#define MOUNT_ID_LABEL "mnt_id:"

/* Each level takes stack and two descriptors, and others may deepen a folder after it is listed. */
#define DELETE_DEPTH_MAX 256

int folder_each(int folder, folder_visitor *visit, void *context)
{
    int fd = openat(folder, ".", O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return fd < 0 ? -1 : fd_close_after(fd, -1);
    int rc = 0;
    while (rc == 0) {
        errno = 0;
        const struct dirent *next = readdir(stream);
        if (!next) {
            rc = errno ? -1 : 0;
            break;
        }
        if (!text_equal(next->d_name, ".") && !text_equal(next->d_name, ".."))
            rc = visit(context, folder, next->d_name);
    }
    int cause = errno;
    closedir(stream);
    errno = cause;
    return rc;
}

/* A bind mount has the device number of its source. statx() tells the mount only from Linux 5.8. */
static long mount_id_of(int fd)
{
    struct phrase path;
    struct buf info = {0};
    struct error err;
    snprintf(path.text, sizeof(path.text), "/proc/self/fdinfo/%d", fd);
    int rc = file_read(path.text, FDINFO_BYTES_MAX, &info, &err);
    const char *label = strstr(buf_text(&info), MOUNT_ID_LABEL);
    long id = label ? strtol(label + strlen(MOUNT_ID_LABEL), NULL, 10) : 0;
    buf_fini(&info);
    if (rc < 0)
        errno = err.errnum == ENOENT ? ENOTSUP : err.errnum;
    return rc < 0 ? -1 : id;
}

static int examine(struct folder_entry *entry, int folder)
{
    struct stat outer;
    long outer_mount = mount_id_of(folder), mount = mount_id_of(entry->place);
    if (outer_mount < 0 || mount < 0 || fstat(folder, &outer) < 0 ||
        fstat(entry->place, &entry->status) < 0)
        return -1;
    /* In an overlay, a file has the device number of its layer. */
    entry->is_mount = mount != outer_mount ||
                      (S_ISDIR(entry->status.st_mode) && entry->status.st_dev != outer.st_dev);
    return 0;
}

int folder_entry_open(struct folder_entry *entry, int folder, const char *name)
{
    *entry = (struct folder_entry){.place = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (entry->place < 0)
        return -1;
    return examine(entry, folder) < 0 ? fd_close_after(entry->place, -1) : 0;
}

static int delete_entry(void *context, int folder, const char *name)
{
    const size_t *depth = context;
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno == EISDIR && *depth == DELETE_DEPTH_MAX)
        errno = ENAMETOOLONG;
    struct folder_entry entry;
    if (errno != EISDIR || folder_entry_open(&entry, folder, name) < 0)
        return -1;
    int rc = entry.is_mount ? 0 : folder_each(entry.place, delete_entry, &(size_t){*depth + 1});
    return fd_close_after(entry.place, rc) < 0 ? -1 : unlinkat(folder, name, AT_REMOVEDIR);
}

int folder_delete_entry(int folder, const char *name)
{
    return delete_entry(&(size_t){0}, folder, name);
}
