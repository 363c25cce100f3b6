#include "link/identity.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "sys/file.h"

#define KEY_FILE "key.pem"
#define IDENTITY_FILE "identity.json"
#define EPOCH_FILE "epoch"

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
    X509_free(identity->certificate);
    free(identity->subcloud);
    free(identity->host);
    json_decref(identity->addresses);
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

static int take_up(struct identity *identity, const json_t *document, struct error *err)
{
    X509 *authority = pki_certificate_parse(json_get_text_or(document, "ca", ""), err);
    if (!authority)
        return error_prefix(err, "ca");
    identity->authority = pki_certificate_fingerprint(authority);
    X509_free(authority);

    identity->certificate =
        pki_certificate_parse(json_get_text_or(document, "certificate", ""), err);
    identity->subcloud = xstrdup(json_get_text(document, "subcloud"));
    identity->host = xstrdup(json_get_text(document, "host"));
    identity->addresses = json_incref(json_object_get(document, "addresses"));
    if (!identity->certificate)
        error_prefix(err, "certificate");
    else if (!X509_check_private_key(identity->certificate, identity->key))
        error_invalid(err, "the certificate is not for the key in " KEY_FILE);
    else if (!identity->subcloud || !identity->host || !is_list_of_texts(identity->addresses))
        error_invalid(err, "it lacks a subcloud, a host or a list of addresses");
    else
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

int identity_adopt(struct identity *identity, const json_t *joined, json_t *addresses,
                   struct error *err)
{
    static const char *const kept[] = {"subcloud", "host", "certificate", "ca"};
    json_t *document = json_object();
    json_put(document, "addresses", json_incref(addresses));
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_put_text(document, kept[i], json_get_text(joined, kept[i]));

    int rc = 0;
    if (take_up(identity, document, err) < 0) {
        rc = error_prefix(err, "bad answer to the join");
    } else if (identity_save_epoch(identity, 0, err) < 0 || /* Another controller's may be there. */
               save(identity, IDENTITY_FILE, json_dumps(document, JSON_INDENT(2)), err) < 0) {
        forget_join(identity);
        rc = -1;
    }
    json_decref(document);
    return rc;
}

int identity_save_epoch(struct identity *identity, int64_t epoch, struct error *err)
{
    identity->epoch = epoch;
    return save(identity, EPOCH_FILE, xasprintf("%" PRId64 "\n", epoch), err);
}
