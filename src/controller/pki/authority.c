#include "controller/pki/authority.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/core.h"
#include "link/transport/tls.h"
#include "link/wire/token.h"
#include "sys/clock.h"
#include "sys/file.h"

#define SERVER_LIFETIME_MAX_MS (389 * DAY_MS) /* Some HTTPS clients refuse over 398 days. */
#define SERVER_BACKDATING_MS DAY_MS           /* For clients whose clocks are slow. */

json_t *authority_record(const struct core *core, const char *key)
{
    const struct entry *entry = index_find(&core_fleet(core)->authorities, strchr(key, '/') + 1);
    return entry ? entry->body : NULL;
}

int authority_load_roots(struct authority *authority, json_t *record, struct error *err)
{
    struct roots roots;
    int rc = roots_read(&roots, record, err);
    roots_fini(rc == 0 ? &authority->roots : &roots);
    if (rc < 0)
        return error_prefix(err, "the record " ROOTS_KEY " is damaged");
    authority->roots = roots;
    return 0;
}

int authority_publish(const char *pem_path, const char *pem, struct error *err)
{
    return file_update(pem_path, pem, 0644, err);
}

static int publish_now(const struct authority *authority, struct error *err)
{
    char *pem = roots_trusted_pem(&authority->roots);
    int rc = authority_publish(authority->pem_path, pem, err);
    free(pem);
    return rc;
}

struct authority *authority_new(json_t *record, const char *pem_path, int64_t agent_lifetime_ms,
                                struct error *err)
{
    struct authority *authority = NEW(struct authority);
    authority->pem_path = xstrdup(pem_path);
    authority->agent_lifetime_ms = agent_lifetime_ms;
    if (authority_load_roots(authority, record, err) == 0 && publish_now(authority, err) == 0)
        return authority;
    authority_free(authority);
    return NULL;
}

void authority_free(struct authority *authority)
{
    if (!authority)
        return;
    roots_fini(&authority->roots);
    free(authority->pem_path);
    free(authority);
}

int64_t authority_server_lifetime_ms(const struct authority *authority)
{
    return min_ms(authority->agent_lifetime_ms, SERVER_LIFETIME_MAX_MS);
}

static X509 *issue(const struct authority *authority, struct pki_subject subject, struct error *err)
{
    const struct root_pair *signer = &authority->roots.current;
    bool serves = subject.role == PKI_SERVER;
    int64_t now_ms = clock_now().wall_ms;
    subject.from_wall_ms = now_ms - (serves ? SERVER_BACKDATING_MS : 0);
    subject.until_wall_ms =
        now_ms + (serves ? authority_server_lifetime_ms(authority) : authority->agent_lifetime_ms);
    return pki_issue(&subject, signer->certificate, signer->key, err);
}

static void append_pem(struct buf *chain, const X509 *certificate)
{
    char *pem = pki_certificate_pem(certificate);
    buf_add_text(chain, pem);
    free(pem);
}

int authority_issue_server(const struct authority *authority, const char *const *names,
                           char **certificate, char **key, struct error *err)
{
    const struct roots *roots = &authority->roots;
    struct pki_subject subject = {
        .role = PKI_SERVER, .key = pki_key_new(err), .common_name = "Muster API", .hosts = names};
    X509 *leaf = subject.key ? issue(authority, subject, err) : NULL;
    int rc = leaf ? 0 : -1;
    if (leaf) {
        /* As intermediates, the cross-signatures lead a client to whichever root it has. */
        struct buf chain = {0};
        append_pem(&chain, leaf);
        for (int i = 0; i < sk_X509_num(roots->lineage); i += 2)
            append_pem(&chain, sk_X509_value(roots->lineage, i));
        *certificate = buf_take(&chain);
        *key = pki_key_pem(subject.key);
    }
    X509_free(leaf);
    EVP_PKEY_free(subject.key);
    return rc;
}

SSL_CTX *authority_link_context(const struct authority *authority, struct error *err)
{
    const struct roots *roots = &authority->roots;
    struct pki_subject subject = {.role = PKI_SERVER,
                                  .key = pki_key_new(err),
                                  .common_name = "Muster controller",
                                  .uri = TLS_CONTROLLER_URI};
    X509 *leaf = subject.key ? issue(authority, subject, err) : NULL;
    SSL_CTX *context = leaf ? tls_server_context(leaf, subject.key, roots->current.certificate,
                                                 roots->lineage, err)
                            : NULL;
    X509_free(leaf);
    EVP_PKEY_free(subject.key);
    return context;
}

X509 *authority_issue_agent(const struct authority *authority, const char *subcloud,
                            const char *host, EVP_PKEY *key, struct error *err)
{
    char *uri = xasprintf(TLS_AGENT_URI_PREFIX "%s/%s", subcloud, host);
    struct pki_subject subject = {
        .role = PKI_CLIENT, .key = key, .common_name = "Muster agent", .uri = uri};
    X509 *certificate = issue(authority, subject, err);
    free(uri);
    return certificate;
}

void authority_add_to_message(const struct authority *authority, const X509 *certificate,
                              json_t *message)
{
    char *roots = roots_trusted_pem(&authority->roots);
    char *own = certificate ? pki_certificate_pem(certificate) : NULL;
    json_put_text(message, "ca", roots);
    if (own)
        json_put_text(message, "certificate", own);
    free(own);
    free(roots);
}

int authority_read_name(const X509 *certificate, struct agent_name *name, struct error *err)
{
    _Static_assert(NAME_LENGTH_MAX == 253, "the widths below");
    char *uri = pki_certificate_uri(certificate);
    bool named =
        uri && sscanf(uri, TLS_AGENT_URI_PREFIX "%253[^/]/%253s", name->subcloud, name->host) == 2;
    free(uri);
    return named ? 0 : error_as(err, ERROR_DENIED, "the certificate names no agent");
}

X509 *authority_find_signer(const struct authority *authority, X509 *certificate)
{
    struct error ignored;
    X509 *signers[] = {authority->roots.current.certificate, authority->roots.previous};
    for (size_t i = 0; i < ARRAY_LEN(signers); i++) {
        if (signers[i] && pki_verify(certificate, signers[i], PKI_CLIENT, &ignored) == 0)
            return signers[i];
    }
    return NULL;
}

char *authority_join_token(const struct authority *authority, const char *const *addresses,
                           const char *secret)
{
    struct digest fingerprint = pki_certificate_fingerprint(authority->roots.current.certificate);
    return token_write(&fingerprint, secret, addresses);
}
