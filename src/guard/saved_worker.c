#include "guard/saved_worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "guard/stamps.h"
#include "sys/file.h"

#define FOLDER "%s/guard"
#define LOADER_NAME "ld.so"
#define PROGRAM_NAME "muster-worker"

/* The path and the stamp of each original. It is written last, so it vouches for the rest. */
#define SOURCES_FILE FOLDER "/sources.json"

#define COPY_CHUNK_BYTES (16 << 20)

struct copying {
    DIR *folder;
    json_t *sources;
    struct error *err;
};

void saved_worker_init(struct saved_worker *saved, const char *state)
{
    saved->loader = xasprintf(FOLDER "/" LOADER_NAME, state);
    saved->program = xasprintf(FOLDER "/" PROGRAM_NAME, state);
}

void saved_worker_fini(struct saved_worker *saved)
{
    free(saved->loader);
    free(saved->program);
}

/* The kernel maps no loader of its own when the loader is the program that was started. */
bool saved_worker_is_this_process(void)
{
    return getauxval(AT_BASE) == 0;
}

bool saved_worker_exists(const char *state)
{
    char *path = xasprintf(SOURCES_FILE, state);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

bool saved_worker_is_current(const char *state, const char *program)
{
    char *path = xasprintf(SOURCES_FILE, state);
    json_t *sources = json_load_file(path, 0, NULL);
    bool current = json_object_get(sources, program) && stamps_are_current(sources);
    json_decref(sources);
    free(path);
    return current;
}

void saved_worker_discard(const char *state)
{
    char *path = xasprintf(SOURCES_FILE, state);
    if (unlink(path) == 0)
        file_sync_parent(path);
    free(path);
}

void saved_worker_remove(const char *state)
{
    saved_worker_discard(state);
    char *path = xasprintf(FOLDER, state);
    tree_remove(path);
    free(path);
}

/* Only starts the write to the disk, so that all the files go out together. */
static int copy_file(const char *source, int folder, const char *name)
{
    int from = open(source, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return -1;
    int to = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (to < 0)
        return fd_close_after(from, -1);
    ssize_t sent = 0;
    if (ioctl(to, FICLONE, from) < 0) {
        while ((sent = sendfile(to, from, NULL, COPY_CHUNK_BYTES)) > 0)
            sync_file_range(to, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    return fd_close_after(from, fd_close_after(to, sent < 0 ? -1 : 0));
}

/* A hard link would be cheaper, but a careless `cp` over the original would ruin it too. */
static int save_file(struct copying *copying, const char *source, const char *name)
{
    stamps_add(copying->sources, source);
    if (copy_file(source, dirfd(copying->folder), name) < 0)
        return error_from_errno(copying->err, errno, "cannot copy %s", source);
    return 0;
}

/* The entry "." is the folder itself. Its parent was synced when it was made. */
static int sync_all(DIR *folder)
{
    rewinddir(folder);
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".."))
            continue;
        int fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || fd_close_after(fd, fsync(fd)) < 0)
            return -1;
    }
    return 0;
}

/* A library's path ends in the name under which the loader looks for it. The program itself and
 * the kernel's vDSO have no path here. */
static int save_library(struct dl_phdr_info *library, size_t size, void *copying)
{
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (!slash)
        return 0;
    bool is_loader = library->dlpi_addr == getauxval(AT_BASE);
    return save_file(copying, library->dlpi_name, is_loader ? LOADER_NAME : slash + 1);
}

static DIR *open_new_folder(const char *path, struct error *err)
{
    struct statvfs disk;
    if (folder_make(path, 0700, err) < 0)
        return NULL;
    if (statvfs(path, &disk) == 0 && (disk.f_flag & ST_NOEXEC)) {
        error_set(err, "%s is on a filesystem that is mounted noexec; mount it with exec", path);
        return NULL;
    }
    DIR *folder = opendir(path);
    if (!folder)
        error_from_errno(err, errno, "cannot open %s", path);
    return folder;
}

static int save_all(struct copying *copying, const char *state, const char *program)
{
    if (save_file(copying, program, PROGRAM_NAME) < 0 || dl_iterate_phdr(save_library, copying) < 0)
        return -1;
    if (sync_all(copying->folder) < 0)
        return error_from_errno(copying->err, errno, "cannot sync " FOLDER, state);

    char *path = xasprintf(SOURCES_FILE, state);
    int rc = file_replace_json(path, copying->sources, copying->err);
    free(path);
    return rc;
}

int saved_worker_make(const char *state, const char *program, struct error *err)
{
    saved_worker_remove(state);
    char *path = xasprintf(FOLDER, state);
    DIR *folder = open_new_folder(path, err);
    int rc = -1;
    if (folder) {
        struct copying copying = {.folder = folder, .sources = json_object(), .err = err};
        rc = save_all(&copying, state, program);
        json_decref(copying.sources);
        closedir(folder);
    }
    if (rc < 0) /* Half a copy is of no use, and may be what has filled the disk. */
        tree_remove(path);
    free(path);
    return rc;
}
