#include "link/state/credentials.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "sys/file.h"

/* Dropped roots are saved with the credentials, so their list must not grow for ever. Beyond this
 * the oldest is forgotten, and a token that names it is trusted again. */
#define DROPPED_ROOTS_MAX 256

static int load(const struct credentials *credentials, const char *name, struct buf *text,
                struct error *err)
{
    char *path = xasprintf("%s/%s", credentials->folder, name);
    int rc = file_read(path, PKI_PEM_BYTES_MAX, text, err);
    free(path);
    return rc;
}

static int load_key(struct credentials *credentials, struct error *err)
{
    struct buf text = {0};
    int rc = load(credentials, KEY_FILE, &text, err);
    if (rc == 0 && !(credentials->key = pki_key_parse(buf_text(&text), err)))
        rc = error_prefix(err, "%s/" KEY_FILE " is damaged", credentials->folder);
    buf_fini(&text);
    return rc;
}

static int make_key(struct credentials *credentials, struct error *err)
{
    if (!(credentials->key = pki_key_new(err)))
        return -1;
    char *path = xasprintf("%s/" KEY_FILE, credentials->folder);
    char *text = pki_key_pem(credentials->key);
    int rc = credentials->save(path, text, strlen(text), 0600, err);
    free(text);
    free(path);
    return rc;
}

void credentials_forget_join(struct credentials *credentials)
{
    json_decref(credentials->document);
    X509_free(credentials->certificate);
    free(credentials->subcloud);
    free(credentials->host);
    json_decref(credentials->addresses);
    json_decref(credentials->roots);
    json_decref(credentials->dropped_roots);
    free(credentials->unsaved);
    *credentials = (struct credentials){
        .folder = credentials->folder, .save = credentials->save, .key = credentials->key};
}

static bool is_list_of_texts(const json_t *list)
{
    size_t texts = 0;
    while (json_is_string(json_array_get(list, texts)))
        texts++;
    return texts > 0 && texts == json_array_size(list);
}

static int read_roots(struct credentials *credentials, const char *pem, struct error *err)
{
    credentials->roots = json_array();
    do {
        struct error ignored;
        X509 *root = pki_certificate_parse(pem, err);
        if (!root)
            return error_prefix(err, "ca");
        if (json_array_size(credentials->roots) == 0)
            credentials->has_current_signer =
                pki_verify(credentials->certificate, root, PKI_CLIENT, &ignored) == 0;
        json_array_append_new(credentials->roots, json_text(pki_certificate_fingerprint(root).hex));
        X509_free(root);
    } while ((pem = strstr(pem + 1, "-----BEGIN ")));
    return 0;
}

static int take_up(struct credentials *credentials, json_t *document, struct error *err)
{
    credentials->document = json_incref(document);
    credentials->certificate =
        pki_certificate_parse(json_get_text_or(document, "certificate", ""), err);
    credentials->subcloud = xstrdup(json_get_text(document, "subcloud"));
    credentials->host = xstrdup(json_get_text(document, "host"));
    credentials->addresses = json_incref(json_object_get(document, "addresses"));
    credentials->dropped_roots = json_incref(json_object_get(document, "dropped_roots"));
    if (!credentials->certificate)
        error_prefix(err, "certificate");
    else if (!X509_check_private_key(credentials->certificate, credentials->key))
        error_invalid(err, "the certificate is not for the key in " KEY_FILE);
    else if (!credentials->subcloud || !credentials->host ||
             !is_list_of_texts(credentials->addresses))
        error_invalid(err, "it lacks a subcloud, a host or a list of addresses");
    else if (read_roots(credentials, json_get_text_or(document, "ca", ""), err) == 0)
        return 0;
    ERR_clear_error();
    credentials_forget_join(credentials);
    return -1;
}

static int load_join(struct credentials *credentials, struct error *err)
{
    struct buf text = {0};
    int rc = load(credentials, CREDENTIALS_FILE, &text, err);
    if (rc == 0) {
        json_t *document = json_parse(text.data, text.length, err);
        if (!document || take_up(credentials, document, err) < 0)
            rc = error_prefix(err, "%s/" CREDENTIALS_FILE " is damaged", credentials->folder);
        json_decref(document);
    }
    buf_fini(&text);
    return rc;
}

static void load_epoch(struct credentials *credentials)
{
    struct error err;
    struct buf text = {0};
    int rc = load(credentials, EPOCH_FILE, &text, &err);
    if (rc == 0) {
        buf_truncate(&text, strcspn(buf_text(&text), "\n"));
        rc = text_to_count(buf_text(&text), 0, INT64_MAX, &credentials->epoch, &err);
    }
    if (rc < 0 && err.kind != ERROR_NOT_FOUND)
        log_warn("ignoring %s/" EPOCH_FILE ": %s", credentials->folder, err.text);
    buf_fini(&text);
}

/* On entry, `err` says why the credentials could not be loaded. */
static int prepare_join(struct credentials *credentials, bool may_join, struct error *err)
{
    if (err->kind == ERROR_FAILED) /* The files could not be read, but may be good. */
        return -1;
    if (!may_join && err->kind == ERROR_NOT_FOUND)
        return error_invalid(err,
                             "%s holds no identity yet: give --join a token from `muster "
                             "join-token create`",
                             credentials->folder);
    if (!may_join)
        return error_prefix(err, "start with --join TOKEN to join again");
    if (err->kind != ERROR_NOT_FOUND)
        log_warn("joining again: %s", err->text);
    return credentials->key ? 0 : make_key(credentials, err);
}

struct credentials *credentials_open(const char *folder, bool may_join, file_saver *saver,
                                     struct error *err)
{
    struct credentials *credentials = NEW(struct credentials);
    credentials->folder = xstrdup(folder);
    credentials->save = saver;
    if (load_key(credentials, err) == 0 && load_join(credentials, err) == 0) {
        load_epoch(credentials);
    } else if (prepare_join(credentials, may_join, err) < 0) {
        credentials_free(credentials);
        return NULL;
    }
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;
    credentials_forget_join(credentials);
    EVP_PKEY_free(credentials->key);
    free(credentials->folder);
    free(credentials);
}

json_t *credentials_trusted_roots(const struct credentials *credentials, const struct token *token)
{
    json_t *roots = credentials->roots ? json_copy(credentials->roots) : json_array();
    /* A new token is the way back after a compromised root, but an old token that was left in a
     * unit file must not revive that root. */
    if (token && !json_list_has(credentials->dropped_roots, token->authority.hex))
        json_array_append_new(roots, json_text(token->authority.hex));
    return roots;
}

/* Note that the root with this fingerprint was once trusted, unless it still is. */
static void drop_root(struct credentials *credentials, const char *root)
{
    json_t *dropped = credentials->dropped_roots;
    if (json_list_has(credentials->roots, root) || json_list_has(dropped, root))
        return;
    json_array_insert_new(dropped, 0, json_text(root));
    json_array_remove(dropped, DROPPED_ROOTS_MAX);
}

int credentials_adopt(struct credentials *credentials, const json_t *joined,
                      const struct token *token, struct error *err)
{
    static const char *const kept[] = {"subcloud", "host", "certificate", "ca"};
    json_t *document = json_pack("{sO s[]}", "addresses", token->addresses, "dropped_roots");
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_put_text(document, kept[i], json_get_text(joined, kept[i]));

    int rc = take_up(credentials, document, err);
    if (rc < 0)
        error_prefix(err, "bad answer to the join");
    else
        drop_root(credentials, token->authority.hex);
    json_decref(document);
    return rc;
}

static json_t *renewed_document(const struct credentials *credentials, const json_t *renew)
{
    char *own = pki_certificate_pem(credentials->certificate);
    json_t *dropped = credentials->dropped_roots;
    json_t *document = json_object();
    json_put(document, "addresses", json_incref(credentials->addresses));
    json_put(document, "dropped_roots", json_is_array(dropped) ? json_copy(dropped) : json_array());
    json_put_text(document, "subcloud", credentials->subcloud);
    json_put_text(document, "host", credentials->host);
    json_put_text(document, "certificate", json_get_text_or(renew, "certificate", own));
    json_put_text(document, "ca", json_get_text(renew, "ca"));
    free(own);
    return document;
}

/* Others borrow the names for as long as the credentials live, so the names must not move. */
static void take_names(struct credentials *to, struct credentials *from)
{
    free(to->subcloud);
    free(to->host);
    to->subcloud = from->subcloud;
    to->host = from->host;
    from->subcloud = from->host = NULL;
}

int credentials_renew(struct credentials *credentials, const json_t *renew,
                      const struct token *token, struct error *err)
{
    struct credentials next = {.folder = credentials->folder,
                               .save = credentials->save,
                               .key = credentials->key,
                               .epoch = credentials->epoch};
    json_t *document = renewed_document(credentials, renew);
    if (take_up(&next, document, err) < 0) {
        json_decref(document);
        return error_prefix(err, "bad renewal");
    }
    for (size_t i = 0; i < json_array_size(credentials->roots); i++)
        drop_root(&next, json_string_value(json_array_get(credentials->roots, i)));
    if (token)
        drop_root(&next, token->authority.hex);
    next.unsaved = xstrdup(credentials->unsaved);
    next.is_saving = true;
    json_decref(document);
    take_names(&next, credentials);
    credentials_forget_join(credentials);
    *credentials = next;
    return 0;
}

char *credentials_file_text(const struct credentials *credentials, enum state_file file)
{
    if (file == STATE_KEY)
        return pki_key_pem(credentials->key);
    if (file == STATE_EPOCH)
        return xasprintf("%" PRId64 "\n", credentials->epoch);
    return json_dumps(credentials->document, JSON_INDENT(2));
}

/* Whether the folder holds a whole identity for this key. */
static bool has_identity(char *folder, EVP_PKEY *key)
{
    struct error ignored;
    struct credentials stored = {.folder = folder, .key = key};
    bool whole = load_join(&stored, &ignored) == 0;
    credentials_forget_join(&stored);
    return whole;
}

unsigned credentials_find_lost(const struct credentials *credentials)
{
    struct error ignored;
    struct credentials stored = {.folder = credentials->folder};
    load_epoch(&stored);
    unsigned lost = stored.epoch < credentials->epoch ? STATE_EPOCH : 0;
    if (load_key(&stored, &ignored) < 0 || !has_identity(stored.folder, stored.key))
        lost |= STATE_KEY | (has_identity(stored.folder, credentials->key) ? 0 : STATE_IDENTITY);
    EVP_PKEY_free(stored.key);
    return lost;
}
