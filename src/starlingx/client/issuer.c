#include "starlingx/client/issuer.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"

/* These three are as the system controller's cert-manager has them. */
#define NAME_SUFFIX "-adminep-ca-certificate"
#define LIFE_MS (365 * DAY_MS)
#define KEY_BITS 2048

/* A subcloud refuses an intermediate that has not begun by its own clock. */
#define BACKDATING_MS DAY_MS

#define ROOT_SECURITY_BITS_MIN 112 /* What TLS clients ask for: RSA with 2,048 bits. */

/* sysinv verifies only the intermediate. Under one of these roots it would take that, and then
 * serve a chain that no client accepts, so that no better one could be delivered. */
static int check_reach(X509 *root, struct error *err)
{
    if (X509_get_pathlen(root) == 0)
        return error_invalid(err, "its certificate has a path length of 0, which forbids "
                                  "intermediates");
    if (X509_check_purpose(root, X509_PURPOSE_SSL_SERVER, 1) != 1)
        return error_invalid(err, "its certificate's usage is not for TLS servers");
    if (X509_get_ext_by_NID(root, NID_name_constraints, -1) >= 0)
        return error_invalid(err, "its certificate has name constraints, but a subcloud chooses "
                                  "the names of its endpoints itself");
    if (EVP_PKEY_get_security_bits(X509_get0_pubkey(root)) < ROOT_SECURITY_BITS_MIN)
        return error_invalid(err, "its key is too weak for TLS; RSA needs 2,048 bits");
    return 0;
}

static int check_root(const struct issuer *issuer, struct error *err)
{
    int rc;
    if (X509_check_ca(issuer->root) == 0)
        rc = error_invalid(err, "its certificate is not a CA's");
    else if (X509_self_signed(issuer->root, 1) != 1)
        rc = error_invalid(err, "its certificate is not self-signed; a subcloud takes only a root");
    else if (X509_check_private_key(issuer->root, issuer->key) != 1)
        rc = error_invalid(err, "its key does not belong to its certificate");
    else
        rc = check_reach(issuer->root, err);
    ERR_clear_error();
    return rc;
}

int issuer_read(struct issuer *issuer, const char *secret, struct error *err)
{
    json_t *json = json_parse_secret(secret);
    const char *certificate = json_get_text(json, "certificate"), *key = json_get_text(json, "key");
    int rc;
    *issuer = (struct issuer){0};
    if (!secret)
        rc = error_invalid(err, "there is no such secret");
    else if (!json)
        rc = error_invalid(err,
                           "it is not JSON; write {\"certificate\": \"PEM\", \"key\": \"PEM\"}, "
                           "with \\n for each line break");
    else if (!certificate || !key)
        rc = error_invalid(err, "it has no text under \"%s\"", certificate ? "key" : "certificate");
    else if (!(issuer->root = pki_certificate_parse(certificate, err)))
        rc = error_invalid(err, "its \"certificate\" is not a certificate in PEM form");
    else if (!(issuer->key = pki_key_parse(key, err)))
        rc =
            error_invalid(err, "its \"key\" is not a private key in PEM form, or has a passphrase");
    else
        rc = check_root(issuer, err);
    json_decref(json);
    return rc;
}

void issuer_fini(struct issuer *issuer)
{
    X509_free(issuer->root);
    EVP_PKEY_free(issuer->key);
}

/* A fault in the secret is dc-cert's to report. It must not take the subcloud offline. */
char *issuer_trust_pem(json_t *settings)
{
    struct error ignored;
    const char *ca = json_get_text(settings, "ca");
    json_t *secret = json_parse_secret(json_get_text(settings, "issuer_secret"));
    const char *written = json_get_text(secret, "certificate");
    X509 *root = written ? pki_certificate_parse(written, &ignored) : NULL;
    json_decref(secret);
    if (!root)
        return xstrdup(ca);
    char *root_pem = pki_certificate_pem(root), *both = xasprintf("%s%s", root_pem, ca ? ca : "");
    free(root_pem);
    X509_free(root);
    return both;
}

char *intermediate_name(const char *owner)
{
    char fitting[ub_common_name - (sizeof(NAME_SUFFIX) - 1) + 1];
    text_clean(fitting, sizeof(fitting), owner, strlen(owner));
    return xasprintf("%s" NAME_SUFFIX, fitting);
}

bool is_intermediate_name(const char *common_name)
{
    size_t length = strlen(common_name);
    return length > strlen(NAME_SUFFIX) &&
           text_equal(common_name + length - strlen(NAME_SUFFIX), NAME_SUFFIX);
}

static void put_pem(json_t *body, const char *key, char *pem)
{
    json_put_text(body, key, pem);
    free(pem);
}

/* The intermediate may outlast the root, so that a root that is renewed with its old key needs no
 * new one. */
json_t *issuer_make_delivery(const struct issuer *issuer, const char *owner, int64_t wall_ms,
                             struct digest *fingerprint, struct error *err)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)KEY_BITS);
    if (!key) {
        pki_error(err, "cannot make a key");
        return NULL;
    }
    char *name = intermediate_name(owner);
    const struct pki_subject subject = {.role = PKI_AUTHORITY,
                                        .key = key,
                                        .common_name = name,
                                        .from_wall_ms = wall_ms - BACKDATING_MS,
                                        .until_wall_ms = wall_ms + LIFE_MS};
    X509 *intermediate = pki_issue(&subject, issuer->root, issuer->key, err);
    json_t *body = intermediate ? json_pack("{ss}", "certtype", "intermediate-ca-cert") : NULL;
    if (body) {
        *fingerprint = pki_certificate_fingerprint(intermediate);
        put_pem(body, "root_ca_crt", pki_certificate_pem(issuer->root));
        put_pem(body, "sc_ca_cert", pki_certificate_pem(intermediate));
        put_pem(body, "sc_ca_key", pki_key_pem(key));
    }
    X509_free(intermediate);
    EVP_PKEY_free(key);
    free(name);
    return body;
}
