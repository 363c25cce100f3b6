#include "controller/authority.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link/tls.h"
#include "link/token.h"
#include "sys/clock.h"
#include "sys/file.h"

#define CERTIFICATE_FILE "ca.pem"
#define KEY_FILE "ca.key"

#define AUTHORITY_LIFETIME_MS (30 * 365 * DAY_MS)
#define LEAF_LIFETIME_MS (20 * 365 * DAY_MS) /* Longer than any controller runs. */
#define BACKDATING_MS DAY_MS                 /* For HTTPS clients whose clocks are slow. */

struct authority {
    X509 *certificate;
    EVP_PKEY *key;
    char *pem;
};

static int load(const char *folder, const char *name, struct buf *text, struct error *err)
{
    char *path = xasprintf("%s/%s", folder, name);
    int rc = file_read(path, PKI_PEM_BYTES_MAX, text, err);
    free(path);
    return rc;
}

/* Frees `text`. */
static int save(const char *folder, const char *name, char *text, mode_t mode, struct error *err)
{
    char *path = xasprintf("%s/%s", folder, name);
    int rc = file_replace(path, text, strlen(text), mode, err);
    free(path);
    free(text);
    return rc;
}

static X509 *issue(const struct authority *authority, struct pki_subject subject, struct error *err)
{
    int64_t now_ms = clock_now().wall_ms;
    subject.from_wall_ms = now_ms - BACKDATING_MS;
    subject.until_wall_ms =
        now_ms + (subject.role == PKI_AUTHORITY ? AUTHORITY_LIFETIME_MS : LEAF_LIFETIME_MS);
    return pki_issue(&subject, authority->certificate, authority->key, err);
}

/* The certificate is saved last: until it exists, there is no CA and a start makes one afresh. */
static int create(struct authority *authority, const char *folder, struct error *err)
{
    if (!(authority->key = pki_key_new(err)))
        return -1;
    char name[32];
    snprintf(name, sizeof(name), "Muster CA %.12s", pki_key_fingerprint(authority->key).hex);
    struct pki_subject subject = {
        .role = PKI_AUTHORITY, .key = authority->key, .common_name = name};
    if (!(authority->certificate = issue(authority, subject, err)) ||
        save(folder, KEY_FILE, pki_key_pem(authority->key), 0600, err) < 0)
        return -1;
    return save(folder, CERTIFICATE_FILE, pki_certificate_pem(authority->certificate), 0644, err);
}

static int restore(struct authority *authority, const char *folder, const char *pem,
                   struct error *err)
{
    if (!(authority->certificate = pki_certificate_parse(pem, err)))
        return error_prefix(err, "%s/" CERTIFICATE_FILE, folder);

    struct buf text = {0};
    int rc = load(folder, KEY_FILE, &text, err);
    if (rc == 0 && !(authority->key = pki_key_parse(buf_text(&text), err)))
        rc = error_prefix(err, "%s/" KEY_FILE, folder);
    if (rc == 0 && !X509_check_private_key(authority->certificate, authority->key))
        rc = error_set(err, "%s/" KEY_FILE " is not the key of " CERTIFICATE_FILE, folder);
    buf_fini(&text);
    return rc;
}

struct authority *authority_open(const char *data_folder, bool may_create, struct error *err)
{
    struct authority *authority = NEW(struct authority);
    struct buf pem = {0};
    int rc = load(data_folder, CERTIFICATE_FILE, &pem, err);
    if (rc < 0 && err->kind == ERROR_NOT_FOUND && may_create)
        rc = create(authority, data_folder, err);
    else if (rc < 0 || restore(authority, data_folder, buf_text(&pem), err) < 0)
        rc = error_prefix(err, "agents trust only the CA that they joined, so restore " KEY_FILE
                               " and " CERTIFICATE_FILE " from a backup");
    buf_fini(&pem);
    if (rc < 0) {
        authority_free(authority);
        return NULL;
    }
    authority->pem = pki_certificate_pem(authority->certificate);
    return authority;
}

void authority_free(struct authority *authority)
{
    if (!authority)
        return;
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    free(authority->pem);
    free(authority);
}

const char *authority_pem(const struct authority *authority)
{
    return authority->pem;
}

static char *issue_pem(const struct authority *authority, struct pki_subject subject,
                       struct error *err)
{
    X509 *certificate = issue(authority, subject, err);
    char *pem = certificate ? pki_certificate_pem(certificate) : NULL;
    X509_free(certificate);
    return pem;
}

int authority_issue_server(const struct authority *authority, const char *const *names,
                           char **certificate, char **key, struct error *err)
{
    struct pki_subject subject = {
        .role = PKI_SERVER, .key = pki_key_new(err), .common_name = "Muster API", .hosts = names};
    char *leaf = subject.key ? issue_pem(authority, subject, err) : NULL;
    int rc = leaf ? 0 : -1;
    if (leaf) {
        *certificate = xasprintf("%s%s", leaf, authority->pem);
        *key = pki_key_pem(subject.key);
    }
    free(leaf);
    EVP_PKEY_free(subject.key);
    return rc;
}

SSL_CTX *authority_link_context(const struct authority *authority, struct error *err)
{
    struct pki_subject subject = {.role = PKI_SERVER,
                                  .key = pki_key_new(err),
                                  .common_name = "Muster controller",
                                  .uri = TLS_CONTROLLER_URI};
    X509 *leaf = subject.key ? issue(authority, subject, err) : NULL;
    SSL_CTX *context =
        leaf ? tls_server_context(leaf, subject.key, authority->certificate, err) : NULL;
    X509_free(leaf);
    EVP_PKEY_free(subject.key);
    return context;
}

char *authority_issue_agent(const struct authority *authority, const char *subcloud,
                            const char *host, EVP_PKEY *key, struct error *err)
{
    char *uri = xasprintf(TLS_AGENT_URI_PREFIX "%s/%s", subcloud, host);
    struct pki_subject subject = {
        .role = PKI_CLIENT, .key = key, .common_name = "Muster agent", .uri = uri};
    char *pem = issue_pem(authority, subject, err);
    free(uri);
    return pem;
}

int authority_identify(const struct authority *authority, X509 *certificate,
                       struct agent_name *name, struct error *err)
{
    if (pki_verify(certificate, authority->certificate, PKI_CLIENT, err) < 0)
        return error_prefix(err, "the certificate is not one that this controller's CA gave to an "
                                 "agent; join with a token of this controller");

    _Static_assert(NAME_LENGTH_MAX == 253, "the widths below");
    char *uri = pki_certificate_uri(certificate);
    bool named =
        uri && sscanf(uri, TLS_AGENT_URI_PREFIX "%253[^/]/%253s", name->subcloud, name->host) == 2;
    free(uri);
    return named ? 0 : error_as(err, ERROR_DENIED, "the certificate names no agent");
}

char *authority_join_token(const struct authority *authority, const char *const *addresses,
                           const char *secret)
{
    struct digest fingerprint = pki_certificate_fingerprint(authority->certificate);
    return token_write(&fingerprint, secret, addresses);
}
