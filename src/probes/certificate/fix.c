#include "probes/certificate/fix.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rng.h"
#include "probes/certificate/files.h"
#include "probes/certificate/served.h"
#include "probes/frame/execute.h"
#include "probes/fs/transaction.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/pki.h"

#define NEW_KEY_MODE 0600

/* After the reload, one handshake that hangs must not use up the fix's time. Handshakes are
 * repeated, with a growing pause, until the fix's deadline fails it. */
#define HANDSHAKE_MS_MAX (10 * SECOND_MS)
#define POLL_FIRST_MS 50
#define POLL_MAX_MS (2 * SECOND_MS)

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
static int write_key(const struct root *root, struct transaction *transaction, const char *path,
                     const char *text, struct error *err)
{
    struct attributes wanted = ATTRIBUTES_KEPT;
    struct stat status;
    struct buf old = {0};
    int rc = certificate_read(root, path, &old, err);
    if (!find_status(root, path, &status))
        wanted.mode = NEW_KEY_MODE;
    else if (!strstr(buf_text(&old), "PRIVATE KEY-----"))
        wanted.mode = status.st_mode & (S_IRWXU | S_IRWXG);
    buf_fini(&old);
    return rc < 0 ? -1 : transaction_write_text(transaction, path, text, wanted, err);
}

/* If the key then cannot be written, the old certificate goes back to match the old key. */
static int write_certificate(const struct root *root, struct transaction *transaction,
                             const char *path, const char *text, struct error *err)
{
    struct buf old = {0};
    int rc = certificate_read(root, path, &old, err);
    if (rc == 0)
        rc = transaction_write_text(transaction, path, text, ATTRIBUTES_KEPT, err);
    if (rc == 0 && old.length > 0)
        transaction_restore_on_failure(transaction, path, old.data);
    buf_fini(&old);
    return rc;
}

static int install(const struct root *root, json_t *input, const char *certificate,
                   const EVP_PKEY *key, struct error *err)
{
    const char *cert_file = json_get_text_or(input, "cert_file", "");
    const char *key_file = json_get_text_or(input, "key_file", "");
    char *key_pem = pki_key_pem(key), *both = xasprintf("%s%s", certificate, key_pem);
    bool shares_file = is_one_file(root, cert_file, key_file);

    struct transaction *transaction = transaction_new_direct(root);
    int rc = shares_file ? 0 : write_certificate(root, transaction, cert_file, certificate, err);
    if (rc == 0)
        rc = write_key(root, transaction, key_file, shares_file ? both : key_pem, err);
    rc = transaction_end(transaction, rc, err);
    free(both);
    free(key_pem);
    return rc;
}

static int issue(struct fix_context *context, json_t *input, const char *note, struct error *err)
{
    EVP_PKEY *key = pki_key_new(err);
    char *request = key ? pki_request_new(key, err) : NULL;
    char *certificate = request ? context->sign(context, request, err) : NULL;
    int rc = certificate ? file_replace(note, "", 0, 0600, err) : -1;
    if (rc == 0)
        rc = install(&context->host.root, input, certificate, key, err);
    free(certificate);
    free(request);
    EVP_PKEY_free(key);
    return rc;
}

static int check_served(const struct probe_context *host, json_t *input, const X509 *stored,
                        struct error *err)
{
    char *pem = pki_certificate_pem(stored);
    int64_t timeout_ms = min_ms(host->deadline_ms - clock_mono_ms(), HANDSHAKE_MS_MAX);
    json_t *served = certificate_ask_service(host, input, pem, timeout_ms, err);
    const char *sha256 = json_get_text(json_object_get(served, "leaf"), "sha256");
    int rc = served ? 0 : -1;
    if (served && !text_equal(sha256, pki_certificate_fingerprint(stored).hex))
        rc = error_set(err, "%s still presents another", json_get_text(input, "address"));
    json_decref(served);
    free(pem);
    return rc;
}

/* This never fails with ERROR_UNAVAILABLE, for which the worker would kill a service that the
 * reload started. */
static int poll_until_served(const struct probe_context *host, json_t *input, const X509 *stored,
                             struct error *err)
{
    struct error last;
    for (uint64_t tries = 1; check_served(host, input, stored, &last) < 0; tries++) {
        int64_t pause_ms = backoff_ms(POLL_FIRST_MS, POLL_MAX_MS, tries);
        if (clock_mono_ms() + 2 * pause_ms >= host->deadline_ms)
            return error_set(err,
                             "the certificate is installed, but was not served before the "
                             "deadline (fix_timeout): %.500s",
                             last.text);
        poll(NULL, 0, (int)pause_ms);
    }
    return 0;
}

static int await_served(const struct probe_context *host, json_t *input, struct error *err)
{
    struct buf text = {0};
    const char *path = json_get_text_or(input, "cert_file", "");
    X509 *stored = certificate_read(&host->root, path, &text, err) == 0
                       ? pki_certificate_parse(buf_text(&text), err)
                       : NULL;
    int rc = stored ? poll_until_served(host, input, stored, err) : -1;
    X509_free(stored);
    buf_fini(&text);
    return rc;
}

int certificate_fix(struct fix_context *context, json_t *input, struct error *err)
{
    json_t *reload = json_object_get(input, "reload");
    char *note = certificate_reload_note(&context->host, input);
    bool keep = clock_now().wall_ms < json_get_int(input, "keep_until_wall_ms", 0);
    int rc = keep ? 0 : issue(context, input, note, err);
    if (rc == 0 && reload)
        rc = fix_execute_list(context, "the reload command", reload, err);
    if (rc == 0)
        unlink(note);
    free(note);
    return rc == 0 && json_get_text(input, "address") ? await_served(&context->host, input, err)
                                                      : rc;
}
