/* P-256 keys, certificate requests and certificates. PEM text is NUL-terminated. The caller frees
 * whatever is returned: text with free(), the rest with OpenSSL's own functions. */
#ifndef SYS_PKI_H
#define SYS_PKI_H
#include <openssl/x509.h>

#include "base/digest.h"
#include "base/text.h"

/* The bound on a file of keys or certificates, each of which takes a few KiB. A larger file is
 * refused. */
#define PKI_PEM_BYTES_MAX 65536

/* A certificate has one role and is refused in the others. */
enum pki_role { PKI_AUTHORITY, PKI_SERVER, PKI_CLIENT };

struct pki_subject {
    enum pki_role role;
    EVP_PKEY *key;
    const char *common_name;  /* For people; at most 64 bytes. */
    const char *uri;          /* Optional. For programs; of any length. */
    const char *const *hosts; /* Optional. DNS names and IP addresses, then NULL. */
    bool signs_successors;    /* An authority that may sign others, and not only leaves. */
    int64_t from_wall_ms, until_wall_ms;
};

struct pki_dates {
    int64_t from_wall_ms, until_wall_ms; /* 0 for one that cannot be read. */
};

/* Fail with "what: OpenSSL's reason", and empty its queue of errors. */
int pki_error(struct error *err, const char *what);

EVP_PKEY *pki_key_new(struct error *err);
EVP_PKEY *pki_key_parse(const char *pem, struct error *err);
NEVER_NULL char *pki_key_pem(const EVP_PKEY *key);
struct digest pki_key_fingerprint(const EVP_PKEY *key); /* Of the public key, in DER. */

/* A request (PEM) that names nobody: it only proves that its maker holds the key. */
char *pki_request_new(EVP_PKEY *key, struct error *err);

/* The key of a request, if that is a P-256 key and has signed it. The rest is ignored. */
EVP_PKEY *pki_request_key(const char *pem, struct error *err);

/* Issue a certificate. With no `issuer`, it is self-signed. */
X509 *pki_issue(const struct pki_subject *subject, X509 *issuer, EVP_PKEY *issuer_key,
                struct error *err);

X509 *pki_certificate_parse(const char *pem, struct error *err);
NEVER_NULL char *pki_certificate_pem(const X509 *certificate);
struct digest pki_certificate_fingerprint(const X509 *certificate);
char *pki_certificate_uri(const X509 *certificate); /* Or NULL. */
struct pki_dates pki_certificate_dates(const X509 *certificate);
struct phrase pki_common_name(const X509_NAME *name); /* Empty if it has none. */

/* pki_key_fingerprint() of its key, without the cost of encoding that key again. */
struct digest pki_certificate_key_fingerprint(const X509 *certificate);

/* Fail with ERROR_DENIED unless `authority` issued the certificate for this role. Dates are left
 * to the caller, who knows whether its clock can be trusted. */
int pki_verify(X509 *certificate, X509 *authority, enum pki_role role, struct error *err);
#endif
