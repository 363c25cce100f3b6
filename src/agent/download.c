#include "agent/download.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/duration.h"
#include "sys/file.h"

/* A file that no fix has used up is kept past a monthly maintenance window. After that the next
 * download removes it. */
#define KEPT_MS (35 * DAY_MS)

void download_init(struct file_download *download, const char *folder, const char *sha256)
{
    *download = (struct file_download){.folder = folder, .size = DOWNLOAD_SIZE_UNKNOWN};
    if (digest_is_valid(sha256))
        snprintf(download->name.hex, sizeof(download->name.hex), "%s", sha256);
}

static void remove_forgotten(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (digest_is_valid(entry->d_name) &&
            fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            time(NULL) - status.st_mtime > KEPT_MS / SECOND_MS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

static int look(struct file_download *download, const char *path, struct error *err)
{
    if (!download->name.hex[0])
        return error_invalid(err, "its name is not a SHA-256");
    if (folder_make(download->folder, 0700, err) < 0)
        return -1;
    struct stat status;
    if (utimensat(AT_FDCWD, path, NULL, 0) == 0 && stat(path, &status) == 0)
        download->have = (uint64_t)status.st_size;
    download->resumed = download->have > 0;
    remove_forgotten(download->folder);
    return 0;
}

static int append(struct file_download *download, const char *path, struct error *err)
{
    struct stat status;
    if (download->have > 0 &&
        (stat(path, &status) < 0 || (uint64_t)status.st_size != download->have)) {
        download->have = 0; /* Somebody has removed or cut what had come. */
        return look(download, path, err);
    }
    const struct buf *arrived = &download->arrived;
    if (download->have < download->size &&
        folder_check_room(download->folder, download->size - download->have, err) < 0)
        return -1;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || fd_close_after(fd, fd_write_all(fd, arrived->data, arrived->length)) < 0)
        return error_from_errno(err, errno, "cannot write in %s", download->folder);
    download->have += arrived->length;
    return 0;
}

static int check(struct file_download *download, const char *path, struct error *err)
{
    struct digest seen;
    if (file_digest(path, &seen, err) < 0)
        return -1;
    download->complete = text_equal(seen.hex, download->name.hex);
    if (download->complete)
        return 0;
    if (!download->resumed)
        return error_set(err, "what came has another hash, so the controller's copy is damaged; "
                              "delete it from files/ in the data folder and apply again");
    unlink(path);
    download->have = 0;
    download->resumed = false;
    return 0;
}

int download_advance(struct file_download *download, struct error *err)
{
    char *path = xasprintf("%s/%s", download->folder, download->name.hex);
    int rc = download->size == DOWNLOAD_SIZE_UNKNOWN ? look(download, path, err)
                                                     : append(download, path, err);
    if (rc == 0 && download->have >= download->size)
        rc = check(download, path, err);
    if (rc < 0) /* Above all, do not leave the disk full. */
        unlink(path);
    buf_fini(&download->arrived);
    free(path);
    return rc;
}

void downloads_remove(const char *folder, json_t *files)
{
    size_t i;
    json_t *name;
    json_array_foreach(files, i, name) {
        char *path = xasprintf("%s/%s", folder, json_string_value(name));
        unlink(path);
        free(path);
    }
}
