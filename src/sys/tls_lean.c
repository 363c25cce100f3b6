#include "sys/tls_lean.h"

#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"

#define PROVIDER_NAME "muster-lean"
#define FIRST_VERSION_THAT_CACHES 0x30200000UL

/* The trimmed context and its algorithms, set once before any use. */
static struct {
    OSSL_PROVIDER *source;
    const OSSL_ALGORITHM *ciphers, *key_managers, *decoders;
    OSSL_LIB_CTX *library;
} lean;

static bool is_among(const OSSL_ALGORITHM *algorithm, const char *const *starts)
{
    while (*starts && !text_starts_with(algorithm->algorithm_names, *starts))
        starts++;
    return *starts != NULL;
}

static bool is_tls_cipher(const OSSL_ALGORITHM *cipher)
{
    static const char *const starts[] = {"AES-128-GCM",       "AES-256-GCM", "AES-128-CCM",
                                         "AES-256-CCM",       "AES-128-CBC", "AES-256-CBC",
                                         "ChaCha20-Poly1305", NULL};
    return is_among(cipher, starts);
}

/* Whether the algorithm is for a key that can sign a handshake. */
static bool is_signing_key(const OSSL_ALGORITHM *algorithm)
{
    static const char *const starts[] = {"RSA", "DSA", "EC", "ED25519", "ED448", NULL};
    return is_among(algorithm, starts);
}

static bool is_tls_key(const OSSL_ALGORITHM *manager)
{
    static const char *const starts[] = {"DH", "X25519", "X448", "HMAC", NULL};
    return is_signing_key(manager) || is_among(manager, starts);
}

static bool reads_certificate_keys(const OSSL_ALGORITHM *decoder)
{
    return is_signing_key(decoder) &&
           strstr(decoder->property_definition, "structure=SubjectPublicKeyInfo");
}

static const OSSL_ALGORITHM *choose(int operation, bool (*wanted)(const OSSL_ALGORITHM *))
{
    const OSSL_ALGORITHM *all = OSSL_PROVIDER_query_operation(lean.source, operation, &(int){0});
    size_t count = 0;
    while (all && all[count].algorithm_names)
        count++;
    OSSL_ALGORITHM *chosen = xcalloc(count + 1, sizeof(*chosen)), *next = chosen;
    for (size_t i = 0; i < count; i++) {
        if (wanted(&all[i]))
            *next++ = all[i];
    }
    return chosen;
}

static const OSSL_ALGORITHM *query_operation(void *context, int operation, int *no_cache)
{
    (void)context;
    const OSSL_ALGORITHM *all = OSSL_PROVIDER_query_operation(lean.source, operation, no_cache);
    return operation == OSSL_OP_CIPHER    ? lean.ciphers
           : operation == OSSL_OP_KEYMGMT ? lean.key_managers
           : operation == OSSL_OP_DECODER ? lean.decoders
                                          : all;
}

static int get_capabilities(void *context, const char *name, OSSL_CALLBACK *each, void *argument)
{
    (void)context;
    return OSSL_PROVIDER_get_capabilities(lean.source, name, each, argument);
}

static int start_provider(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *given,
                          const OSSL_DISPATCH **offered, void **context)
{
    (void)core, (void)given;
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query_operation},
        {OSSL_FUNC_PROVIDER_GET_CAPABILITIES, (void (*)(void))get_capabilities},
        {0},
    };
    *offered = functions;
    *context = OSSL_PROVIDER_get0_provider_ctx(lean.source); /* Its algorithms are handed this. */
    return 1;
}

/* Stops the walk at any provider but the default one. */
static int note_source(OSSL_PROVIDER *provider, void *unused)
{
    (void)unused;
    lean.source = provider;
    return text_equal(OSSL_PROVIDER_get0_name(provider), "default");
}

static void make_library(void)
{
    if (OpenSSL_version_num() >= FIRST_VERSION_THAT_CACHES ||
        !OSSL_PROVIDER_do_all(NULL, note_source, NULL) || !lean.source ||
        EVP_default_properties_is_fips_enabled(NULL))
        return;
    lean.ciphers = choose(OSSL_OP_CIPHER, is_tls_cipher);
    lean.key_managers = choose(OSSL_OP_KEYMGMT, is_tls_key);
    lean.decoders = choose(OSSL_OP_DECODER, reads_certificate_keys);
    OSSL_LIB_CTX *library = OSSL_LIB_CTX_new();
    if (library && OSSL_PROVIDER_add_builtin(library, PROVIDER_NAME, start_provider) &&
        OSSL_PROVIDER_load(library, PROVIDER_NAME))
        lean.library = library;
    else
        OSSL_LIB_CTX_free(library);
}

OSSL_LIB_CTX *tls_lean_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_library);
    return lean.library;
}
