#include "controller/restoration.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "api/api.h"
#include "base/log.h"
#include "controller/setup/admin_token.h"
#include "controller/storage/sqlite_swap.h"
#include "core/plan.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/pool.h"

/* A restore runs on a thread, since the lease is kept only while the loop turns. */
struct restoration {
    struct job job;
    const struct options *options;
    const struct data_folder *folder;
    struct snapshot *snapshot;
    int64_t lease_epoch;
    atomic_bool stop;
    bool finished;

    size_t paused_rollouts;
    char *admin_name, *admin_token; /* NULL if the folder's own token works. */
    int rc;
    struct error err;
};

static int refuse_record(void *context, const char *key, json_t *body, struct error *err)
{
    (void)key, (void)body;
    *(bool *)context = true;
    return error_set(err, "in use");
}

/* A shared database has no place to keep a fleet aside, and may have controllers that we cannot
 * see. ERROR_CONFLICT from the store is a record that is sealed under another key. */
static int check_vacant(struct store *store, struct error *err)
{
    bool in_use = false;
    if (store_load(store, refuse_record, &in_use, err) == 0)
        return 0;
    if (!in_use && err->kind != ERROR_CONFLICT)
        return -1;
    error_as(err, ERROR_CONFLICT, "it holds a fleet already; restore into a new, empty database");
    return db_blame(store->db, err);
}

static int check_shared_database(const struct options *options, const struct data_folder *folder,
                                 struct error *err)
{
    struct store *store =
        database_open_unkeyed(options, folder, "restore", DATABASE_TIMEOUT_MS, err);
    int rc = store ? check_vacant(store, err) : -1;
    store_close(store);
    return rc;
}

static int supply_key(const char *path, const struct buf *text, struct error *err)
{
    struct seal_key key;
    int rc = database_read_key(path, &key, err);
    OPENSSL_cleanse(&key, sizeof(key));
    if (rc == 0 || err->kind != ERROR_NOT_FOUND)
        return rc;
    return file_replace(path, text->data, text->length, 0600, err);
}

int restoration_prepare(const struct options *options, const struct snapshot *snapshot,
                        struct error *err)
{
    struct data_folder *folder = data_folder_open(options->data, true, err);
    bool ready = folder &&
                 (!options->database || check_shared_database(options, folder, err) == 0) &&
                 supply_key(database_key_path(options, folder), &snapshot->head.key, err) == 0;
    data_folder_close(folder);
    return ready ? 0 : -1;
}

static int unpack_files(struct restoration *restoration, struct error *err)
{
    struct file_store *files = database_open_files(restoration->options, restoration->folder,
                                                   restoration->lease_epoch, err);
    int rc =
        files ? backup_unpack_files(restoration->snapshot->fd, files, &restoration->stop, err) : -1;
    file_store_close(files);
    return rc == 0 && restoration->stop ? error_as(err, ERROR_UNAVAILABLE, "told to stop") : rc;
}

static int plan(struct restoration *restoration, struct error *err)
{
    struct snapshot *snapshot = restoration->snapshot;
    const struct restore_terms terms = {
        .backup_wall_ms = snapshot->taken_wall_ms,
        .replaced_epoch =
            restoration->options->database ? 0 : sqlite_swap_old_epoch(restoration->folder),
    };
    core_set_time(snapshot->core, clock_now());
    restoration->paused_rollouts = restore_plan(snapshot->core, &terms, &snapshot->records);
    if (admin_token_refresh(snapshot->core, restoration->folder))
        return 0;
    const char *token = restoration->admin_token = api_token_new();
    restoration->admin_name = restore_plan_admin(
        snapshot->core, digest_of(token, strlen(token)).hex, &snapshot->records, err);
    return restoration->admin_name ? 0 : -1;
}

static int commit_shared(const struct restoration *restoration, struct error *err)
{
    struct store *store = database_open(restoration->options, restoration->folder, "restore",
                                        DATABASE_TIMEOUT_MS, err);
    enum commit_outcome outcome = COMMIT_FAILED;
    if (store && check_vacant(store, err) == 0) {
        store->epoch = restoration->lease_epoch;
        outcome = snapshot_commit(restoration->snapshot, store, &restoration->stop, err);
    }
    store_close(store);
    if (outcome == COMMIT_IN_DOUBT)
        error_prefix(err, "it may have been stored all the same, as a second try will tell");
    return outcome == COMMIT_DONE ? 0 : -1;
}

static int commit_own(const struct restoration *restoration, struct error *err)
{
    const struct data_folder *folder = restoration->folder;
    struct seal_key key;
    int rc = database_read_key(database_key_path(restoration->options, folder), &key, err);
    if (rc == 0)
        rc = sqlite_swap_install(folder, &key, restoration->snapshot, &restoration->stop, err);
    OPENSSL_cleanse(&key, sizeof(key));
    return rc;
}

static void work(struct job *job)
{
    struct restoration *restoration = CONTAINER_OF(job, struct restoration, job);
    struct error *err = &restoration->err;
    if (unpack_files(restoration, err) < 0 || plan(restoration, err) < 0)
        restoration->rc = -1;
    else if (restoration->options->database)
        restoration->rc = commit_shared(restoration, err);
    else
        restoration->rc = commit_own(restoration, err);
}

static void finish(struct job *job)
{
    CONTAINER_OF(job, struct restoration, job)->finished = true;
}

/* The admin's files are written only after the commit: until then they may belong to the fleet that
 * stays if the restore fails. */
static void hand_over_access(const struct restoration *restoration)
{
    const struct data_folder *folder = restoration->folder;
    struct error err;
    if (!restoration->admin_token)
        return;
    if (admin_token_save(folder, restoration->admin_token, &err) < 0)
        log_warn("%s; for a token, run musterd with --reset-admin-token", err.text);
    else
        log_info("%s holds the token of the new user %s; other users' tokens work as before",
                 folder->admin_token, restoration->admin_name);
}

static void report(const struct restoration *restoration)
{
    const struct snapshot *snapshot = restoration->snapshot;
    log_info("restored %s from the backup of %s; start musterd without --restore",
             count_of(core_fleet(snapshot->core)->subclouds.count, "subcloud").text,
             time_text(snapshot->taken_wall_ms).text);
    log_warn(RESTORE_WARNING);
    log_warn("paused %s; sites that differ from the backup may be ahead of it, so apply the "
             "latest fleet file and patches before you fix any",
             count_of(restoration->paused_rollouts, "rollout").text);
}

int restoration_perform(struct daemon *daemon, struct snapshot *snapshot, struct error *err)
{
    struct restoration restoration = {.job = {.work = work, .done = finish},
                                      .options = daemon->options,
                                      .folder = daemon->folder,
                                      .snapshot = snapshot,
                                      .lease_epoch = daemon->view.epoch};
    struct pool *thread = pool_new(daemon->loop, 1, err);
    if (!thread)
        return -1;
    pool_submit(thread, &restoration.job);
    while (!restoration.finished) {
        daemon_turn(daemon, NEVER);
        restoration.stop = daemon->told_to_stop;
    }
    pool_free(thread);
    if (restoration.rc == 0) {
        hand_over_access(&restoration);
        report(&restoration);
    } else {
        *err = restoration.err;
    }
    free(restoration.admin_name);
    free(restoration.admin_token);
    return restoration.rc;
}
