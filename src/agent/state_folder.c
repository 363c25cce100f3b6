#include "agent/state_folder.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/file.h"

static bool is_locked(const struct state_folder *folder)
{
    struct stat locked, present;
    return folder->lock >= 0 && fstat(folder->lock, &locked) == 0 &&
           stat(folder->path, &present) == 0 && locked.st_dev == present.st_dev &&
           locked.st_ino == present.st_ino;
}

int state_folder_lock(struct state_folder *folder, struct error *err)
{
    if (is_locked(folder))
        return 0;
    state_folder_unlock(folder);
    if (mkdir(folder->path, 0700) < 0 && folder_make(folder->path, 0700, err) < 0)
        return -1;
    folder->lock = folder_lock(folder->path, "muster-agent", err);
    return folder->lock < 0 ? -1 : 0;
}

void state_folder_unlock(struct state_folder *folder)
{
    if (folder->lock >= 0)
        close(folder->lock);
    folder->lock = -1;
}

/* The folder's own time tells of files that came and went between two looks. */
static void list_files(DIR *folder, struct buf *out)
{
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (!text_equal(entry->d_name, "..") &&
            fstatat(dirfd(folder), entry->d_name, &status, 0) == 0)
            buf_printf(out, "%s %jd %jd.%ld/", entry->d_name, (intmax_t)status.st_size,
                       (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
}

bool state_folder_has_changed(struct state_folder *folder)
{
    DIR *entries = opendir(folder->path);
    if (!entries)
        return true;
    struct buf files = {0};
    list_files(entries, &files);
    closedir(entries);
    struct digest before = folder->stamp;
    folder->stamp = digest_of(buf_text(&files), files.length);
    buf_fini(&files);
    return !text_equal(before.hex, folder->stamp.hex);
}
