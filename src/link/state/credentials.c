#include "link/state/credentials.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "sys/file.h"

#define KEY_FILE "key.pem"
#define IDENTITY_FILE "identity.json"
#define EPOCH_FILE "epoch"

#define DROPPED_ROOTS_MAX 256

static int load(const struct identity *identity, const char *name, struct buf *text,
                struct error *err)
{
    char *path = xasprintf("%s/%s", identity->folder, name);
    int rc = file_read(path, PKI_PEM_BYTES_MAX, text, err);
    free(path);
    return rc;
}

/* Frees `text`. */
static int save(const struct identity *identity, const char *name, char *text, struct error *err)
{
    char *path = xasprintf("%s/%s", identity->folder, name);
    int rc = identity->save(path, text, strlen(text), 0600, err);
    free(path);
    free(text);
    return rc;
}

static int load_key(struct identity *identity, struct error *err)
{
    struct buf text = {0};
    int rc = load(identity, KEY_FILE, &text, err);
    if (rc == 0 && !(identity->key = pki_key_parse(buf_text(&text), err)))
        rc = error_prefix(err, "%s/" KEY_FILE " is damaged", identity->folder);
    buf_fini(&text);
    return rc;
}

static int make_key(struct identity *identity, struct error *err)
{
    identity->key = pki_key_new(err);
    return identity->key ? save(identity, KEY_FILE, pki_key_pem(identity->key), err) : -1;
}

static void forget_join(struct identity *identity)
{
    json_decref(identity->document);
    X509_free(identity->certificate);
    free(identity->subcloud);
    free(identity->host);
    json_decref(identity->addresses);
    json_decref(identity->roots);
    json_decref(identity->dropped_roots);
    free(identity->unsaved);
    *identity =
        (struct identity){.folder = identity->folder, .save = identity->save, .key = identity->key};
}

static bool is_list_of_texts(const json_t *list)
{
    size_t texts = 0;
    while (json_is_string(json_array_get(list, texts)))
        texts++;
    return texts > 0 && texts == json_array_size(list);
}

static int read_roots(struct identity *identity, const char *pem, struct error *err)
{
    identity->roots = json_array();
    do {
        struct error ignored;
        X509 *root = pki_certificate_parse(pem, err);
        if (!root)
            return error_prefix(err, "ca");
        if (json_array_size(identity->roots) == 0)
            identity->has_current_signer =
                pki_verify(identity->certificate, root, PKI_CLIENT, &ignored) == 0;
        json_array_append_new(identity->roots, json_text(pki_certificate_fingerprint(root).hex));
        X509_free(root);
    } while ((pem = strstr(pem + 1, "-----BEGIN ")));
    return 0;
}

static int take_up(struct identity *identity, json_t *document, struct error *err)
{
    identity->document = json_incref(document);
    identity->certificate =
        pki_certificate_parse(json_get_text_or(document, "certificate", ""), err);
    identity->subcloud = xstrdup(json_get_text(document, "subcloud"));
    identity->host = xstrdup(json_get_text(document, "host"));
    identity->addresses = json_incref(json_object_get(document, "addresses"));
    identity->dropped_roots = json_incref(json_object_get(document, "dropped_roots"));
    if (!identity->certificate)
        error_prefix(err, "certificate");
    else if (!X509_check_private_key(identity->certificate, identity->key))
        error_invalid(err, "the certificate is not for the key in " KEY_FILE);
    else if (!identity->subcloud || !identity->host || !is_list_of_texts(identity->addresses))
        error_invalid(err, "it lacks a subcloud, a host or a list of addresses");
    else if (read_roots(identity, json_get_text_or(document, "ca", ""), err) == 0)
        return 0;
    ERR_clear_error();
    forget_join(identity);
    return -1;
}

static int load_join(struct identity *identity, struct error *err)
{
    struct buf text = {0};
    int rc = load(identity, IDENTITY_FILE, &text, err);
    if (rc == 0) {
        json_t *document = json_parse(text.data, text.length, err);
        if (!document || take_up(identity, document, err) < 0)
            rc = error_prefix(err, "%s/" IDENTITY_FILE " is damaged", identity->folder);
        json_decref(document);
    }
    buf_fini(&text);
    return rc;
}

static void load_epoch(struct identity *identity)
{
    struct error err;
    struct buf text = {0};
    int rc = load(identity, EPOCH_FILE, &text, &err);
    if (rc == 0) {
        buf_truncate(&text, strcspn(buf_text(&text), "\n"));
        rc = text_to_count(buf_text(&text), 0, INT64_MAX, &identity->epoch, &err);
    }
    if (rc < 0 && err.kind != ERROR_NOT_FOUND)
        log_warn("ignoring %s/" EPOCH_FILE ": %s", identity->folder, err.text);
    buf_fini(&text);
}

/* `err` says why there is no identity. */
static int prepare_join(struct identity *identity, bool may_join, struct error *err)
{
    if (err->kind == ERROR_FAILED) /* The files may be good; we could not read them. */
        return -1;
    if (!may_join && err->kind == ERROR_NOT_FOUND)
        return error_invalid(err,
                             "%s holds no identity yet: give --join a token from `muster "
                             "join-token create`",
                             identity->folder);
    if (!may_join)
        return error_prefix(err, "start with --join TOKEN to join again");
    if (err->kind != ERROR_NOT_FOUND)
        log_warn("joining again: %s", err->text);
    return identity->key ? 0 : make_key(identity, err);
}

struct identity *identity_open(const char *folder, bool may_join, file_saver *saver,
                               struct error *err)
{
    struct identity *identity = NEW(struct identity);
    identity->folder = xstrdup(folder);
    identity->save = saver;
    if (load_key(identity, err) == 0 && load_join(identity, err) == 0) {
        load_epoch(identity);
    } else if (prepare_join(identity, may_join, err) < 0) {
        identity_free(identity);
        return NULL;
    }
    return identity;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    forget_join(identity);
    EVP_PKEY_free(identity->key);
    free(identity->folder);
    free(identity);
}

bool identity_has_dropped(const struct identity *identity, const struct digest *root)
{
    return json_list_has(identity->dropped_roots, root->hex);
}

/* Note that the root with this fingerprint was once trusted, unless it still is. */
static void drop_root(struct identity *identity, const char *root)
{
    json_t *dropped = identity->dropped_roots;
    if (json_list_has(identity->roots, root) || json_list_has(dropped, root))
        return;
    json_array_insert_new(dropped, 0, json_text(root));
    json_array_remove(dropped, DROPPED_ROOTS_MAX);
}

static int save_join(const struct identity *identity, const json_t *document, struct error *err)
{
    return save(identity, IDENTITY_FILE, json_dumps(document, JSON_INDENT(2)), err);
}

int identity_adopt(struct identity *identity, const json_t *joined, const struct token *token,
                   struct error *err)
{
    static const char *const kept[] = {"subcloud", "host", "certificate", "ca"};
    json_t *document = json_pack("{sO s[]}", "addresses", token->addresses, "dropped_roots");
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_put_text(document, kept[i], json_get_text(joined, kept[i]));

    int rc = take_up(identity, document, err);
    if (rc < 0)
        error_prefix(err, "bad answer to the join");
    else
        drop_root(identity, token->authority.hex);
    /* Another controller's epoch may be there. */
    if (rc == 0 &&
        (identity_save_epoch(identity, 0, err) < 0 || save_join(identity, document, err) < 0)) {
        forget_join(identity);
        rc = -1;
    }
    json_decref(document);
    return rc;
}

static json_t *renewed_document(const struct identity *identity, const json_t *renew)
{
    char *own = pki_certificate_pem(identity->certificate);
    json_t *dropped = identity->dropped_roots;
    json_t *document = json_object();
    json_put(document, "addresses", json_incref(identity->addresses));
    json_put(document, "dropped_roots", json_is_array(dropped) ? json_copy(dropped) : json_array());
    json_put_text(document, "subcloud", identity->subcloud);
    json_put_text(document, "host", identity->host);
    json_put_text(document, "certificate", json_get_text_or(renew, "certificate", own));
    json_put_text(document, "ca", json_get_text(renew, "ca"));
    free(own);
    return document;
}

/* Others borrow these for the identity's lifetime, so they must not move. */
static void take_names(struct identity *to, struct identity *from)
{
    free(to->subcloud);
    free(to->host);
    to->subcloud = from->subcloud;
    to->host = from->host;
    from->subcloud = from->host = NULL;
}

int identity_renew(struct identity *identity, const json_t *renew, const struct token *token,
                   struct error *err)
{
    struct identity next = {.folder = identity->folder,
                            .save = identity->save,
                            .key = identity->key,
                            .epoch = identity->epoch};
    json_t *document = renewed_document(identity, renew);
    if (take_up(&next, document, err) < 0) {
        json_decref(document);
        return error_prefix(err, "bad renewal");
    }
    for (size_t i = 0; i < json_array_size(identity->roots); i++)
        drop_root(&next, json_string_value(json_array_get(identity->roots, i)));
    if (token)
        drop_root(&next, token->authority.hex);

    /* A host with a full disk is one that the operator needs to hear from. */
    struct error problem;
    if (save_join(&next, document, &problem) < 0)
        next.unsaved = xasprintf("cannot save the renewed identity: %s", problem.text);
    json_decref(document);
    take_names(&next, identity);
    forget_join(identity);
    *identity = next;
    return 0;
}

static int save_epoch(const struct identity *identity, struct error *err)
{
    return save(identity, EPOCH_FILE, xasprintf("%" PRId64 "\n", identity->epoch), err);
}

int identity_save_epoch(struct identity *identity, int64_t epoch, struct error *err)
{
    identity->epoch = epoch;
    return save_epoch(identity, err);
}

/* Whether a start would find an identity in the folder. */
static bool is_stored(const struct identity *identity)
{
    struct error ignored;
    struct identity stored = {.folder = identity->folder};
    bool whole = load_key(&stored, &ignored) == 0 && load_join(&stored, &ignored) == 0;
    forget_join(&stored);
    EVP_PKEY_free(stored.key);
    return whole;
}

/* The agent works on without it, so a failure is no fault of the identity. */
static void restore_epoch(const struct identity *identity)
{
    struct error ignored;
    struct identity stored = {.folder = identity->folder};
    load_epoch(&stored);
    if (stored.epoch < identity->epoch)
        save_epoch(identity, &ignored);
}

int identity_restore(const struct identity *identity, struct error *err)
{
    bool lost = !is_stored(identity);
    if (lost && (save(identity, KEY_FILE, pki_key_pem(identity->key), err) < 0 ||
                 (!is_stored(identity) && save_join(identity, identity->document, err) < 0)))
        return -1;
    restore_epoch(identity);
    return lost;
}
