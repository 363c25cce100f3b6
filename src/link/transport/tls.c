#include "link/transport/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "base/text.h"
#include "sys/tls_guard.h"
#include "sys/tls_lean.h"

/* The first group is the one that a controller will use, unless its system forbids it. Some systems
 * would lead with P-384, which triples the cost of a handshake while the certificates are only
 * P-256. */
#define KEY_EXCHANGE_GROUPS "X25519:P-256:P-384:P-521"

/* Tickets, the session cache and chain building double the cost of a handshake, and idle buffers
 * add 14 KiB to each connection. */
static SSL_CTX *context_new(OSSL_LIB_CTX *library, const SSL_METHOD *method,
                            int (*verify)(X509_STORE_CTX *, void *), struct error *err)
{
    SSL_CTX *context = SSL_CTX_new_ex(library, NULL, method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_num_tickets(context, 0)) {
        pki_error(err, "cannot set up TLS");
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    /* Frames carry their length, so a cut-off stream cannot pass for a whole one. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN |
                                  SSL_MODE_ENABLE_PARTIAL_WRITE |
                                  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_max_cert_list(context, TLS_CHAIN_BYTES_MAX);
    tls_guard(context);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify, NULL);
    return context;
}

static int judge_client_later(X509_STORE_CTX *shown, void *unused)
{
    (void)shown, (void)unused;
    return 1;
}

SSL_CTX *tls_server_context(X509 *certificate, EVP_PKEY *key, X509 *authority,
                            const STACK_OF(X509) * lineage, struct error *err)
{
    SSL_CTX *context =
        context_new(tls_lean_library(), TLS_server_method(), judge_client_later, err);
    if (!context)
        return NULL;
    /* The roots go along because a joining agent has only a fingerprint. */
    bool good = SSL_CTX_use_certificate(context, certificate) &&
                SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_add1_chain_cert(context, authority);
    for (int i = 0; good && i < sk_X509_num(lineage); i++)
        good = SSL_CTX_add1_chain_cert(context, sk_X509_value(lineage, i));
    if (good)
        return context;
    pki_error(err, "cannot use the controller's certificate");
    SSL_CTX_free(context);
    return NULL;
}

static bool is_trusted(const X509 *root, const struct tls_trust *trust)
{
    return json_list_has(trust->roots, pki_certificate_fingerprint(root).hex);
}

/* Being a CA matters: the root has also signed the key of every agent. */
static bool endorses(const X509 *root, X509 *endorsement, const X509 *successor)
{
    EVP_PKEY *named = X509_get0_pubkey(endorsement), *own = X509_get0_pubkey(successor);
    bool good = named && own && EVP_PKEY_eq(named, own) == 1 && X509_check_ca(endorsement) == 1 &&
                X509_verify(endorsement, X509_get0_pubkey(root)) == 1;
    ERR_clear_error();
    return good;
}

/* The root that follows the leaf, if it is trusted or an unbroken lineage leads to one that is. */
static X509 *find_trusted(const STACK_OF(X509) * chain, const struct tls_trust *trust)
{
    for (int i = 1; i < sk_X509_num(chain); i += 2) {
        const X509 *root = sk_X509_value(chain, i);
        if (i > 1 && !endorses(root, sk_X509_value(chain, i - 1), sk_X509_value(chain, i - 2)))
            break;
        if (is_trusted(root, trust))
            return sk_X509_value(chain, 1);
    }
    return NULL;
}

static bool is_controller(X509 *certificate, X509 *authority)
{
    struct error ignored;
    char *uri = pki_certificate_uri(certificate);
    bool named = text_equal(uri, TLS_CONTROLLER_URI);
    free(uri);
    return named && pki_verify(certificate, authority, PKI_SERVER, &ignored) == 0;
}

static int judge_server(X509_STORE_CTX *shown, void *unused)
{
    (void)unused;
    SSL *tls = X509_STORE_CTX_get_ex_data(shown, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct tls_trust *trust = SSL_get_app_data(tls);
    X509 *authority = find_trusted(X509_STORE_CTX_get0_untrusted(shown), trust);
    if (!authority)
        trust->objection = "its certificate is from a foreign CA, not the one whose fingerprint is "
                           "in the join token: this is another controller, its data was lost, "
                           "or its root was replaced as compromised. In the last case, restart the "
                           "agent with --join and a new token; it keeps its key and its host";
    else if (!is_controller(X509_STORE_CTX_get0_cert(shown), authority))
        trust->objection = "its certificate is not the one for the controller's agent port";
    else
        return 1;
    X509_STORE_CTX_set_error(shown, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY);
    return 0;
}

SSL_CTX *tls_client_context(OSSL_LIB_CTX *library, struct error *err)
{
    SSL_CTX *context = context_new(library, TLS_client_method(), judge_server, err);
    if (context && !SSL_CTX_set1_groups_list(context, KEY_EXCHANGE_GROUPS))
        ERR_clear_error(); /* A FIPS build lacks the first, and keeps its own list. */
    return context;
}

SSL *tls_client_new(SSL_CTX *context, struct tls_trust *trust, X509 *certificate, EVP_PKEY *key,
                    struct error *err)
{
    trust->objection = NULL;
    SSL *tls = SSL_new(context);
    if (!tls || !SSL_set_app_data(tls, trust) ||
        (certificate &&
         (!SSL_use_certificate(tls, certificate) || !SSL_use_PrivateKey(tls, key)))) {
        pki_error(err, "cannot start TLS");
        SSL_free(tls);
        return NULL;
    }
    SSL_set_connect_state(tls);
    return tls;
}
