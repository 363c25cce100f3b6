#include "controller/storage/sqlite_swap.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "sys/file.h"

#define WAL_SUFFIX "-wal"

static bool exists(const char *path, const char *suffix)
{
    char *full = xasprintf("%s%s", path, suffix);
    bool found = access(full, F_OK) == 0;
    free(full);
    return found;
}

/* Closing the database also checkpoints any write-ahead log that a crash has left, so that it is
 * one file. */
uint64_t sqlite_swap_old_epoch(const struct data_folder *folder)
{
    if (!exists(folder->database, ""))
        return 0;
    struct error ignored;
    struct store *store = store_open(&(struct db_config){.location = folder->database}, &ignored);
    json_t *record = store ? store_get(store, EPOCH_KEY, &ignored) : NULL;
    uint64_t epoch = (uint64_t)json_get_int(record, "epoch", 0);
    json_decref(record);
    store_close(store);
    return epoch;
}

static int remove_database(const char *path, struct error *err)
{
    static const char *const suffixes[] = {"", WAL_SUFFIX, "-shm", "-journal"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_LEN(suffixes); i++) {
        char *full = xasprintf("%s%s", path, suffixes[i]);
        if (unlink(full) < 0 && errno != ENOENT)
            rc = error_from_errno(err, errno, "cannot remove %s", full);
        free(full);
    }
    return rc;
}

static int build(const char *path, const struct seal_key *key, const struct snapshot *snapshot,
                 const atomic_bool *stop, struct error *err)
{
    if (remove_database(path, err) < 0)
        return -1;
    struct store *store = store_open(&(struct db_config){.location = path}, err);
    if (!store)
        return -1;
    store->key = *key;
    bool stored = snapshot_commit(snapshot, store, stop, err) == COMMIT_DONE;
    int rc = stored ? db_settle(store->db, err) : -1;
    store_close(store);
    return rc;
}

/* Links take no room, and leave the folder whole until the last step. */
static int link_files(const char *from, const char *to, bool (*is_wanted)(const char *name),
                      struct error *err)
{
    DIR *folder = opendir(from);
    if (!folder)
        return error_from_errno(err, errno, "cannot read %s", from);
    int to_fd = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC), rc = to_fd < 0 ? -1 : 0;
    for (const struct dirent *entry; rc == 0 && (entry = readdir(folder));) {
        if (is_wanted(entry->d_name))
            rc = linkat(dirfd(folder), entry->d_name, to_fd, entry->d_name, AT_SYMLINK_FOLLOW);
    }
    if (rc < 0 || fsync(to_fd) < 0 || file_sync_parent(to) < 0)
        rc = error_from_errno(err, errno, "cannot link what %s holds into %s", from, to);
    if (to_fd >= 0)
        close(to_fd);
    closedir(folder);
    return rc;
}

static bool is_kept(const char *name)
{
    static const char *const kept[] = {"muster.db", "muster.db-wal", "muster.key",
                                       "ca.pem",    "admin.token",   NULL};
    return text_find(kept, name) >= 0;
}

static int fill_aside(const struct data_folder *folder, const char *aside, struct error *err)
{
    char *files = xasprintf("%s/files", aside);
    bool filled = link_files(folder->path, aside, is_kept, err) == 0 &&
                  folder_make(files, 0700, err) == 0 &&
                  link_files(folder->files, files, digest_is_valid, err) == 0;
    free(files);
    return filled ? 0 : -1;
}

static int keep_aside(const struct data_folder *folder, struct error *err)
{
    char date[32];
    struct tm fields;
    strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &fields));
    char *aside = xasprintf("%s/replaced-%s-XXXXXX", folder->path, date);
    int rc = mkdtemp(aside) ? fill_aside(folder, aside, err)
                            : error_from_errno(err, errno, "cannot make %s", aside);
    if (rc == 0)
        log_info("the database that was here is kept in %s; delete that when you are sure", aside);
    free(aside);
    return rc;
}

static int swap(const struct data_folder *folder, const char *draft, struct error *err)
{
    bool has_log = exists(folder->database, WAL_SUFFIX);
    if ((has_log || exists(folder->database, "")) && keep_aside(folder, err) < 0)
        return -1;
    /* Only a database that cannot be opened still has a log, which SQLite would play into ours. */
    if (has_log && remove_database(folder->database, err) < 0)
        return -1;
    if (fsync(folder->fd) < 0 || rename(draft, folder->database) < 0 || fsync(folder->fd) < 0)
        return error_from_errno(err, errno, "cannot rename %s", draft);
    return 0;
}

int sqlite_swap_install(const struct data_folder *folder, const struct seal_key *key,
                        const struct snapshot *snapshot, const atomic_bool *stop, struct error *err)
{
    struct error ignored;
    char *draft = xasprintf("%s.restoring", folder->database);
    int rc = build(draft, key, snapshot, stop, err) < 0 ? -1 : swap(folder, draft, err);
    remove_database(draft, &ignored);
    free(draft);
    return rc;
}
