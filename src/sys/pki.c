#include "sys/pki.h"

#include <assert.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <time.h>

#include "base/duration.h"
#include "sys/clock.h"

/* Given as the passphrase, so that an encrypted block fails instead of prompting. */
static char no_passphrase[] = "";

int pki_error(struct error *err, const char *what)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code);
    ERR_clear_error();
    if (reason)
        return error_set(err, "%s: %s", what, reason);
    return error_set(err, "%s: see `openssl errstr %08lX`", what, code);
}

static void *or_invalid(void *parsed, const char *what, struct error *err)
{
    if (!parsed) {
        ERR_clear_error();
        error_invalid(err, "not a %s in PEM form", what);
    }
    return parsed;
}

/* Encoding what is already in memory fails only when memory runs out. */
static char *take_text(BIO *memory, int written)
{
    char *data = NULL;
    long length = BIO_get_mem_data(memory, &data);
    assert(written && length > 0);
    char *text = xstrndup(data, (size_t)length);
    BIO_free(memory);
    return text;
}

static struct digest take_digest(unsigned char *der, int length)
{
    assert(length > 0);
    struct digest digest = digest_of(der, (size_t)length);
    OPENSSL_free(der);
    return digest;
}

EVP_PKEY *pki_key_new(struct error *err)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", SN_X9_62_prime256v1);
    if (!key)
        pki_error(err, "cannot make a key");
    return key;
}

EVP_PKEY *pki_key_parse(const char *pem, struct error *err)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, no_passphrase);
    BIO_free(text);
    return or_invalid(key, "private key", err);
}

char *pki_key_pem(const EVP_PKEY *key)
{
    BIO *text = BIO_new(BIO_s_mem());
    return take_text(text, PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL));
}

struct digest pki_key_fingerprint(const EVP_PKEY *key)
{
    unsigned char *der = NULL;
    int length = i2d_PUBKEY(key, &der);
    return take_digest(der, length);
}

char *pki_request_new(EVP_PKEY *key, struct error *err)
{
    char *pem = NULL;
    X509_REQ *request = X509_REQ_new();
    if (request && X509_REQ_set_pubkey(request, key) && X509_REQ_sign(request, key, EVP_sha256())) {
        BIO *text = BIO_new(BIO_s_mem());
        pem = take_text(text, PEM_write_bio_X509_REQ(text, request));
    } else {
        pki_error(err, "cannot make a certificate request");
    }
    X509_REQ_free(request);
    return pem;
}

static bool is_p256(const EVP_PKEY *key)
{
    char curve[32];
    return key && EVP_PKEY_is_a(key, "EC") &&
           EVP_PKEY_get_group_name(key, curve, sizeof(curve), NULL) &&
           strcmp(curve, SN_X9_62_prime256v1) == 0;
}

EVP_PKEY *pki_request_key(const char *pem, struct error *err)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    X509_REQ *request = PEM_read_bio_X509_REQ(text, NULL, NULL, no_passphrase);
    BIO_free(text);
    if (!or_invalid(request, "certificate request", err))
        return NULL;

    EVP_PKEY *key = NULL;
    if (!is_p256(X509_REQ_get0_pubkey(request)))
        error_invalid(err, "the certificate request does not hold a P-256 key");
    else if (X509_REQ_verify(request, X509_REQ_get0_pubkey(request)) != 1)
        error_invalid(err, "the certificate request is not signed by its own key");
    else
        key = X509_REQ_get_pubkey(request);
    X509_REQ_free(request);
    ERR_clear_error();
    return key;
}

static bool set_basics(X509 *certificate, const struct pki_subject *subject, const X509 *issuer)
{
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_seed() | 1) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), subject->from_wall_ms / SECOND_MS) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), subject->until_wall_ms / SECOND_MS) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                      (const unsigned char *)subject->common_name, -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
           X509_set_pubkey(certificate, subject->key);
}

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool set_role(X509 *certificate, X509 *issuer, const struct pki_subject *subject)
{
    if (!extend(certificate, issuer, NID_subject_key_identifier, "hash") ||
        (issuer != certificate &&
         !extend(certificate, issuer, NID_authority_key_identifier, "keyid")))
        return false;
    if (subject->role == PKI_AUTHORITY)
        return extend(certificate, issuer, NID_basic_constraints,
                      subject->signs_successors ? "critical,CA:TRUE"
                                                : "critical,CA:TRUE,pathlen:0") &&
               extend(certificate, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
    return extend(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
           extend(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
           extend(certificate, issuer, NID_ext_key_usage,
                  subject->role == PKI_SERVER ? "serverAuth" : "clientAuth");
}

/* Names are added one by one, since in OpenSSL's list syntax a comma in a name would start another
 * name. */
static bool add_name(GENERAL_NAMES *names, int type, const char *text)
{
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, text, 0);
    if (name && sk_GENERAL_NAME_push(names, name))
        return true;
    GENERAL_NAME_free(name);
    ERR_clear_error();
    return false;
}

static bool set_names(X509 *certificate, const struct pki_subject *subject)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    bool good = names && (!subject->uri || add_name(names, GEN_URI, subject->uri));
    for (const char *const *host = subject->hosts; good && host && *host; host++)
        good = add_name(names, GEN_IPADD, *host) || add_name(names, GEN_DNS, *host);
    if (good && sk_GENERAL_NAME_num(names) > 0)
        good = X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0) == 1;
    GENERAL_NAMES_free(names);
    return good;
}

X509 *pki_issue(const struct pki_subject *subject, X509 *issuer, EVP_PKEY *issuer_key,
                struct error *err)
{
    X509 *certificate = X509_new();
    if (!issuer)
        issuer = certificate;
    if (certificate && set_basics(certificate, subject, issuer) &&
        set_role(certificate, issuer, subject) && set_names(certificate, subject) &&
        X509_sign(certificate, issuer_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    pki_error(err, "cannot issue a certificate");
    return NULL;
}

X509 *pki_certificate_parse(const char *pem, struct error *err)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, no_passphrase);
    BIO_free(text);
    return or_invalid(certificate, "certificate", err);
}

char *pki_certificate_pem(const X509 *certificate)
{
    BIO *text = BIO_new(BIO_s_mem());
    return take_text(text, PEM_write_bio_X509(text, certificate));
}

struct digest pki_certificate_fingerprint(const X509 *certificate)
{
    unsigned char *der = NULL;
    int length = i2d_X509(certificate, &der);
    return take_digest(der, length);
}

struct digest pki_certificate_key_fingerprint(const X509 *certificate)
{
    unsigned char *der = NULL;
    int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der);
    return take_digest(der, length);
}

char *pki_certificate_uri(const X509 *certificate)
{
    char *uri = NULL;
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; !uri && i < sk_GENERAL_NAME_num(names); i++) {
        int type;
        const ASN1_STRING *name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        if (type == GEN_URI)
            uri = xstrndup((const char *)ASN1_STRING_get0_data(name),
                           (size_t)ASN1_STRING_length(name));
    }
    GENERAL_NAMES_free(names);
    return uri;
}

static int64_t wall_ms_of(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) * SECOND_MS : 0;
}

struct pki_dates pki_certificate_dates(const X509 *certificate)
{
    return (struct pki_dates){wall_ms_of(X509_get0_notBefore(certificate)),
                              wall_ms_of(X509_get0_notAfter(certificate))};
}

struct phrase pki_common_name(const X509_NAME *name)
{
    struct phrase common = {""};
    X509_NAME_get_text_by_NID(name, NID_commonName, common.text, sizeof(common.text));
    return common;
}

int pki_verify(X509 *certificate, X509 *authority, enum pki_role role, struct error *err)
{
    assert(role != PKI_AUTHORITY);
    int purpose = role == PKI_SERVER ? X509_PURPOSE_SSL_SERVER : X509_PURPOSE_SSL_CLIENT;
    X509_STORE *trusted = X509_STORE_new();
    X509_STORE_CTX *check = X509_STORE_CTX_new();

    int rc = 0;
    if (!trusted || !check || !X509_STORE_add_cert(trusted, authority) ||
        !X509_STORE_set_flags(trusted, X509_V_FLAG_NO_CHECK_TIME) ||
        !X509_STORE_CTX_init(check, trusted, certificate, NULL) ||
        !X509_STORE_CTX_set_purpose(check, purpose))
        rc = pki_error(err, "cannot check a certificate");
    else if (X509_verify_cert(check) != 1)
        rc = error_as(err, ERROR_DENIED, "%s",
                      X509_verify_cert_error_string(X509_STORE_CTX_get_error(check)));
    X509_STORE_CTX_free(check);
    X509_STORE_free(trusted);
    ERR_clear_error();
    return rc;
}
