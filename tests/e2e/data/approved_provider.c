/* An OpenSSL provider that stands in for the FIPS one, which Debian 12 lacks. It offers the default
 * provider's algorithms, less those of which FIPS mode is known to deprive Muster. */
#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>
#include <string.h>

#define ALGORITHMS_MAX 256

static OSSL_LIB_CTX *library;
static OSSL_PROVIDER *source;
static OSSL_ALGORITHM approved[OSSL_OP__HIGHEST + 1][ALGORITHMS_MAX];

static int is_approved(const char *names)
{
    static const char *const refused[] = {"MD5",    "SIPHASH", "ChaCha20", "BLAKE2",
                                          "SCRYPT", "X25519",  "X448",     "ED25519"};
    for (size_t i = 0; i < sizeof(refused) / sizeof(*refused); i++) {
        if (strncmp(names, refused[i], strlen(refused[i])) == 0)
            return 0;
    }
    return 1;
}

static const OSSL_ALGORITHM *query(void *context, int operation, int *no_cache)
{
    (void)context;
    *no_cache = 0;
    return approved[operation];
}

static int get_capabilities(void *context, const char *name, OSSL_CALLBACK *each, void *argument)
{
    (void)context;
    return OSSL_PROVIDER_get_capabilities(source, name, each, argument);
}

int OSSL_provider_init(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *given,
                       const OSSL_DISPATCH **offered, void **context)
{
    (void)core, (void)given;
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_PROVIDER_QUERY_OPERATION, (void (*)(void))query},
        {OSSL_FUNC_PROVIDER_GET_CAPABILITIES, (void (*)(void))get_capabilities},
        {0},
    };
    library = OSSL_LIB_CTX_new();
    source = OSSL_PROVIDER_load(library, "default");
    for (int operation = 1; operation <= OSSL_OP__HIGHEST; operation++) {
        const OSSL_ALGORITHM *each = OSSL_PROVIDER_query_operation(source, operation, &(int){0});
        for (size_t count = 0; each && each->algorithm_names && count + 1 < ALGORITHMS_MAX;
             each++) {
            if (is_approved(each->algorithm_names))
                approved[operation][count++] = *each;
        }
    }
    *offered = functions;
    *context = OSSL_PROVIDER_get0_provider_ctx(source);
    return 1;
}
