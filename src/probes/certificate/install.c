#include "probes/certificate/install.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/certificate/files.h"
#include "probes/fs/transaction.h"
#include "sys/file.h"
#include "sys/pki.h"

#define NEW_KEY_MODE 0600

struct pair {
    const char *cert_file, *key_file;
    const char *certificate; /* NULL if it is part of `key`, because they share a file. */
    const char *key;
    struct attributes key_attributes;
    struct buf old_certificate;
};

static bool find_status(const struct root *root, const char *path, struct stat *status)
{
    int found = root_find(root, path, true);
    return found >= 0 && fd_close_after(found, fstat(found, status)) == 0;
}

static bool is_one_file(const struct root *root, const char *a, const char *b)
{
    struct stat first, second;
    return text_equal(a, b) || (find_status(root, a, &first) && find_status(root, b, &second) &&
                                first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

/* A file keeps its mode. But nobody chose that mode for a key unless it holds one already. */
static int read_old_pair(const struct root *root, struct pair *pair, struct error *err)
{
    struct stat status;
    struct buf old = {0};
    int rc = certificate_read(root, pair->key_file, &old, err);
    pair->key_attributes = ATTRIBUTES_KEPT;
    if (!find_status(root, pair->key_file, &status))
        pair->key_attributes.mode = NEW_KEY_MODE;
    else if (!strstr(buf_text(&old), "PRIVATE KEY-----"))
        pair->key_attributes.mode = status.st_mode & (S_IRWXU | S_IRWXG);
    buf_fini(&old);
    if (rc == 0 && pair->certificate)
        rc = certificate_read(root, pair->cert_file, &pair->old_certificate, err);
    return rc;
}

static int write_note(const struct probe_context *context, json_t *input, const struct pair *pair,
                      struct error *err)
{
    json_t *note = json_pack("{ss ss so*}", "cert_file", pair->cert_file, "key_file",
                             pair->key_file, "old", json_string(buf_text(&pair->old_certificate)));
    char *path = certificate_reload_note(context, input);
    int rc = file_replace_json(path, note, err);
    free(path);
    json_decref(note);
    return rc;
}

static int save_pair(struct transaction *transaction, const struct pair *pair, struct error *err)
{
    if (pair->certificate && transaction_save_for_text(transaction, pair->cert_file,
                                                       pair->certificate, ATTRIBUTES_KEPT, err) < 0)
        return -1;
    return transaction_save_for_text(transaction, pair->key_file, pair->key, pair->key_attributes,
                                     err);
}

/* If the key cannot be written, the old certificate goes back to match the old key. */
static int write_pair(struct transaction *transaction, const struct pair *pair, struct error *err)
{
    if (pair->certificate && transaction_write_text(transaction, pair->cert_file, pair->certificate,
                                                    ATTRIBUTES_KEPT, err) < 0)
        return -1;
    if (pair->old_certificate.length > 0)
        transaction_restore_on_failure(transaction, pair->cert_file, pair->old_certificate.data);
    return transaction_write_text(transaction, pair->key_file, pair->key, pair->key_attributes,
                                  err);
}

int certificate_install(struct fix_context *context, json_t *input, const char *certificate,
                        const EVP_PKEY *key, struct error *err)
{
    const struct root *root = &context->host.root;
    struct pair pair = {.cert_file = json_get_text_or(input, "cert_file", ""),
                        .key_file = json_get_text_or(input, "key_file", "")};
    char *key_pem = pki_key_pem(key), *both = xasprintf("%s%s", certificate, key_pem);
    bool shares_file = is_one_file(root, pair.cert_file, pair.key_file);
    pair.certificate = shares_file ? NULL : certificate;
    pair.key = shares_file ? both : key_pem;

    struct transaction *transaction = transaction_new_direct(root, &context->saving);
    bool failed = read_old_pair(root, &pair, err) < 0 || save_pair(transaction, &pair, err) < 0 ||
                  write_note(&context->host, input, &pair, err) < 0 ||
                  write_pair(transaction, &pair, err) < 0;
    int rc = transaction_end(transaction, failed ? -1 : 0, err);
    buf_fini(&pair.old_certificate);
    free(both);
    free(key_pem);
    return rc;
}

void certificate_note_reloaded(const struct probe_context *context, json_t *input)
{
    char *path = certificate_reload_note(context, input);
    unlink(path);
    free(path);
}

static bool is_pair(const char *certificate, const char *key)
{
    struct error ignored;
    X509 *leaf = pki_certificate_parse(certificate, &ignored);
    bool matches = leaf && certificate_has_key(leaf, key);
    X509_free(leaf);
    return matches;
}

static int recover_pair(const struct root *root, const json_t *note, struct error *err)
{
    const char *cert_file = json_get_text_or(note, "cert_file", "");
    const char *old = json_get_text_or(note, "old", "");
    struct buf certificate = {0}, key = {0};
    struct error unreadable;
    int rc = 0;
    if (certificate_read(root, cert_file, &certificate, &unreadable) == 0 &&
        certificate_read(root, json_get_text_or(note, "key_file", ""), &key, &unreadable) == 0 &&
        !is_pair(buf_text(&certificate), buf_text(&key)) && is_pair(old, buf_text(&key))) {
        struct saving nothing = {0};
        struct transaction *transaction = transaction_new_direct(root, &nothing);
        rc = transaction_write_text(transaction, cert_file, old, ATTRIBUTES_KEPT, err);
        rc = transaction_end(transaction, rc, err);
    }
    buf_fini(&certificate);
    buf_fini(&key);
    return rc;
}

int certificate_recover(const struct probe_context *context, struct error *err)
{
    DIR *state = opendir(context->state);
    int rc = 0;
    for (struct dirent *item; rc == 0 && state && (item = readdir(state));) {
        if (!text_starts_with(item->d_name, RELOAD_NOTE_PREFIX))
            continue;
        char *path = xasprintf("%s/%s", context->state, item->d_name);
        json_t *note = json_load_file(path, 0, NULL);
        rc = note ? recover_pair(&context->root, note, err) : 0;
        json_decref(note);
        free(path);
    }
    if (state)
        closedir(state);
    return rc;
}
