#include "unit.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "sys/pki.h"

/* Each of these expired in 1970. */
static X509 *issue(struct pki_subject subject, X509 *issuer, EVP_PKEY *issuer_key)
{
    struct error err;
    subject.common_name = subject.role == PKI_AUTHORITY ? "authority" : "leaf";
    subject.until_wall_ms = 1000;
    X509 *certificate = pki_issue(&subject, issuer, issuer_key, &err);
    assert_non_null(certificate);
    return certificate;
}

static void a_certificate_holds_for_its_issuer_and_role_at_any_date(NO_STATE)
{
    struct error err;
    EVP_PKEY *key = pki_key_new(&err), *other_key = pki_key_new(&err);
    X509 *ours = issue((struct pki_subject){.role = PKI_AUTHORITY, .key = key}, NULL, key);
    X509 *other =
        issue((struct pki_subject){.role = PKI_AUTHORITY, .key = other_key}, NULL, other_key);
    X509 *client = issue((struct pki_subject){.role = PKI_CLIENT, .key = other_key}, ours, key);

    assert_string_equal(pki_certificate_key_fingerprint(client).hex,
                        pki_key_fingerprint(other_key).hex);
    assert_int_equal(pki_verify(client, ours, PKI_CLIENT, &err), 0);
    assert_int_equal(pki_verify(client, ours, PKI_SERVER, &err), -1);
    assert_int_equal(pki_verify(client, other, PKI_CLIENT, &err), -1);
    assert_int_equal(err.kind, ERROR_DENIED);
    X509_free(client);
    X509_free(other);
    X509_free(ours);
    EVP_PKEY_free(other_key);
    EVP_PKEY_free(key);
}

static void names_keep_their_kind_and_length(NO_STATE)
{
    struct error err;
    static const char *const hosts[] = {"::1", "a.example,DNS:b.example", "c.example", NULL};
    char *uri = xasprintf("urn:%0600d", 7);
    EVP_PKEY *key = pki_key_new(&err);
    X509 *certificate =
        issue((struct pki_subject){.role = PKI_AUTHORITY, .key = key, .uri = uri, .hosts = hosts},
              NULL, key);

    char *read_back = pki_certificate_uri(certificate);
    assert_string_equal(read_back, uri);
    assert_int_equal(X509_check_ip_asc(certificate, "::1", 0), 1);
    assert_int_equal(X509_check_host(certificate, "c.example", 0, 0, NULL), 1);
    assert_int_equal(X509_check_host(certificate, "b.example", 0, 0, NULL), 0);
    free(read_back);
    free(uri);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void expect_refusal(EVP_PKEY *named, EVP_PKEY *signer, const char *cause)
{
    struct error err;
    char *pem;
    X509_REQ *request = X509_REQ_new();
    BIO *text = BIO_new(BIO_s_mem());
    assert_true(X509_REQ_set_pubkey(request, named) &&
                X509_REQ_sign(request, signer, EVP_sha256()) &&
                PEM_write_bio_X509_REQ(text, request) && BIO_write(text, "", 1));
    BIO_get_mem_data(text, &pem);
    assert_null(pki_request_key(pem, &err));
    assert_contains(err.text, cause);
    BIO_free(text);
    X509_REQ_free(request);
}

static void a_request_must_prove_a_p256_key(NO_STATE)
{
    struct error err;
    EVP_PKEY *key = pki_key_new(&err), *other = pki_key_new(&err);
    EVP_PKEY *p384 = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-384");
    char *request = pki_request_new(key, &err);
    EVP_PKEY *taken = pki_request_key(request, &err);
    assert_string_equal(pki_key_fingerprint(taken).hex, pki_key_fingerprint(key).hex);

    expect_refusal(key, other, "not signed by its own key");
    expect_refusal(p384, p384, "P-256");
    assert_null(pki_request_key("hello", &err));
    free(request);
    EVP_PKEY_free(taken);
    EVP_PKEY_free(p384);
    EVP_PKEY_free(other);
    EVP_PKEY_free(key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_certificate_holds_for_its_issuer_and_role_at_any_date),
        cmocka_unit_test(names_keep_their_kind_and_length),
        cmocka_unit_test(a_request_must_prove_a_p256_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
