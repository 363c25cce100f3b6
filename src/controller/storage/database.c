#include "controller/storage/database.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <string.h>

#include "controller/pki/roots.h"
#include "controller/storage/shared_files.h"
#include "sys/clock.h"
#include "sys/file.h"

#define KEY_FILE_BYTES_MIN 32   /* A shorter key could be guessed, and is refused. */
#define KEY_FILE_BYTES_MAX 4096 /* A larger file is surely not a key, and is refused. */
#define KEY_ADVICE "copy it from the controller that set the database up, or restore a backup"

/* What an editor may add around the key is no part of it. */
int database_derive_key(const struct buf *file, struct seal_key *key, struct error *err)
{
    size_t mark = text_starts_with(buf_text(file), BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    size_t length = file->length - mark;
    const char *text = text_trim(buf_text(file) + mark, &length);
    if (length < KEY_FILE_BYTES_MIN)
        return error_invalid(err, "it has fewer than %d characters", KEY_FILE_BYTES_MIN);
    SHA256((const unsigned char *)text, length, key->bytes);
    return 0;
}

int database_read_key(const char *path, struct seal_key *key, struct error *err)
{
    struct buf file = {0};
    int rc = file_read(path, KEY_FILE_BYTES_MAX, &file, err);
    if (rc == 0 && database_derive_key(&file, key, err) < 0)
        rc = error_prefix(err, "the key file %s", path);
    OPENSSL_cleanse(file.data, file.length);
    buf_fini(&file);
    return rc;
}

const char *database_key_path(const struct options *options, const struct data_folder *folder)
{
    return options->key_file ? options->key_file : folder->key_file;
}

int database_read_key_text(const struct options *options, const struct data_folder *folder,
                           struct buf *text, struct error *err)
{
    return file_read(database_key_path(options, folder), KEY_FILE_BYTES_MAX, text, err);
}

static int make_key_file(const char *path, struct error *err)
{
    unsigned char random[SEAL_KEY_BYTES];
    char line[2 * sizeof(random) + 1];
    random_fill(random, sizeof(random));
    hex_encode(line, random, sizeof(random));
    line[sizeof(line) - 1] = '\n';
    return file_replace(path, line, sizeof(line), 0600, err);
}

/* The roots are the first record to be sealed. Returns whether they are stored, and fails with
 * ERROR_CONFLICT if they are and the store's key does not open them. */
static int try_key(struct store *store, struct error *err)
{
    json_t *roots = store_get(store, ROOTS_KEY, err);
    int found = roots ? 1 : err->kind == ERROR_NOT_FOUND ? 0 : -1;
    json_decref(roots);
    return found;
}

static int find_key(struct store *store, const char *path, bool may_make, struct error *err)
{
    bool missing = database_read_key(path, &store->key, err) < 0;
    if (missing && err->kind != ERROR_NOT_FOUND)
        return -1;
    if (try_key(store, err) < 0) {
        if (err->kind == ERROR_CONFLICT)
            error_set(err, "the key file %s %s; " KEY_ADVICE, path,
                      missing ? "is missing" : "is not the one for this database");
        return -1;
    }
    if (!missing)
        return 0;
    if (!may_make)
        return error_set(err, "the key file %s is missing; make one with `openssl rand -hex 32`",
                         path);
    return make_key_file(path, err) < 0 ? -1 : database_read_key(path, &store->key, err);
}

struct store *database_open_unkeyed(const struct options *options, const struct data_folder *folder,
                                    const char *purpose, int64_t timeout_ms, struct error *err)
{
    const struct db_config config = {
        .location = options->database ? options->database : folder->database,
        .owner = folder->name,
        .purpose = purpose,
        .timeout_ms = timeout_ms,
    };
    return store_open(&config, err);
}

struct store *database_open(const struct options *options, const struct data_folder *folder,
                            const char *purpose, int64_t timeout_ms, struct error *err)
{
    const char *key_file = database_key_path(options, folder);
    struct store *store = database_open_unkeyed(options, folder, purpose, timeout_ms, err);
    if (store && find_key(store, key_file, !options->key_file, err) == 0)
        return store;
    store_close(store);
    return NULL;
}

struct file_store *database_open_files(const struct options *options,
                                       const struct data_folder *folder, int64_t epoch,
                                       struct error *err)
{
    if (!options->database)
        return file_store_open(folder->files, NULL, err);
    struct store *uploads =
        database_open_unkeyed(options, folder, "uploads", DATABASE_TIMEOUT_MS, err);
    struct store *downloads =
        uploads ? database_open_unkeyed(options, folder, "downloads", DATABASE_TIMEOUT_MS, err)
                : NULL;
    if (!downloads) {
        store_close(uploads);
        return NULL;
    }
    uploads->epoch = epoch;
    return file_store_open(folder->files, shared_files_new(uploads, downloads), err);
}
