#include "unit.h"

#include <openssl/rsa.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#include "base/mem.h"
#include "sys/tls_lean.h"

#define TURNS_MAX 8

static SSL_CTX *server_with(EVP_PKEY *key)
{
    bool hashes_itself = EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    X509_set_pubkey(certificate, key);
    assert_true(X509_sign(certificate, key, hashes_itself ? NULL : EVP_sha256()) > 0);

    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_dh_auto(context, 1);
    assert_int_equal(SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1), 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context;
}

/* Whether a client from `library` completes a handshake and can check the certificate. */
static bool shakes_hands(OSSL_LIB_CTX *library, SSL_CTX *server_context, int version)
{
    SSL_CTX *client_context = SSL_CTX_new_ex(library, NULL, TLS_client_method());
    SSL_CTX_set_max_proto_version(client_context, version);
    SSL *client = SSL_new(client_context), *server = SSL_new(server_context);
    BIO *near, *far;
    BIO_new_bio_pair(&near, 0, &far, 0);
    SSL_set_bio(client, near, near);
    SSL_set_bio(server, far, far);
    for (int turn = 0; turn < TURNS_MAX && SSL_connect(client) != 1; turn++)
        SSL_accept(server);

    /* As with a trusted root, the key is from the usual context. */
    bool done = SSL_is_init_finished(client) &&
                X509_verify(SSL_get0_peer_certificate(client), SSL_get_privatekey(server)) == 1;
    SSL_free(server);
    SSL_free(client);
    SSL_CTX_free(client_context);
    return done;
}

static EVP_PKEY *rsa_key(const char *type)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    assert_true(EVP_PKEY_keygen_init(maker) == 1 && EVP_PKEY_generate(maker, &key) == 1);
    EVP_PKEY_CTX_free(maker);
    return key;
}

static void every_type_of_key_is_read(NO_STATE)
{
    EVP_PKEY *keys[] = {
        rsa_key("RSA"),
        rsa_key("RSA-PSS"),
        EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"),
        EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-384"),
        EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-521"),
        EVP_PKEY_Q_keygen(NULL, NULL, "ED25519"),
        EVP_PKEY_Q_keygen(NULL, NULL, "ED448"),
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        SSL_CTX *server = server_with(keys[i]);
        assert_true(shakes_hands(tls_lean_library(), server, TLS1_2_VERSION));
        assert_true(shakes_hands(tls_lean_library(), server, TLS1_3_VERSION));
        SSL_CTX_free(server);
    }
}

static void every_usual_suite_works(NO_STATE)
{
    SSL_CTX *server = server_with(rsa_key("RSA"));
    STACK_OF(SSL_CIPHER) *suites = sk_SSL_CIPHER_dup(SSL_CTX_get_ciphers(server));
    int usable = 0;
    for (int i = 0; i < sk_SSL_CIPHER_num(suites); i++) {
        const SSL_CIPHER *suite = sk_SSL_CIPHER_value(suites, i);
        int version = SSL_CIPHER_get_kx_nid(suite) == NID_kx_any ? TLS1_3_VERSION : TLS1_2_VERSION;
        if (version == TLS1_3_VERSION)
            SSL_CTX_set_ciphersuites(server, SSL_CIPHER_get_name(suite));
        else
            SSL_CTX_set_cipher_list(server, SSL_CIPHER_get_name(suite));
        if (!shakes_hands(NULL, server, version))
            continue;
        usable++;
        if (!shakes_hands(tls_lean_library(), server, version))
            fail_msg("%s is missing", SSL_CIPHER_get_name(suite));
    }
    assert_true(usable > 3);
    sk_SSL_CIPHER_free(suites);
    SSL_CTX_free(server);
}

static void every_usual_key_exchange_works(NO_STATE)
{
    static const char *const groups[] = {"X25519", "X448", "P-256", "P-384", "P-521", "ffdhe2048"};
    SSL_CTX *server = server_with(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
    for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
        assert_int_equal(SSL_CTX_set1_groups_list(server, groups[i]), 1);
        if (!shakes_hands(tls_lean_library(), server, TLS1_3_VERSION))
            fail_msg("%s is missing", groups[i]);
    }
    SSL_CTX_free(server);
}

int main(void)
{
    /* A system's settings may leave out algorithms that these tests ask for. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_of_key_is_read),
        cmocka_unit_test(every_usual_suite_works),
        cmocka_unit_test(every_usual_key_exchange_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
