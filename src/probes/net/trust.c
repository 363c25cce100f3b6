#include "probes/net/trust.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "sys/clock.h"

/* The cache has a slot for each value of a digest's first byte. Two sets that share a slot evict
 * each other, and are parsed again. */
#define SLOTS 256
#define SYSTEM_SLOT SLOTS

/* A set is read again after this time, so that a change to the system's CAs needs no restart. */
#define KEEP_MS HOUR_MS

struct trust_slot {
    struct digest digest;
    X509_STORE *store;
    int64_t stale_at_ms;
};

struct trust_cache {
    pthread_mutex_t lock;
    struct trust_slot slots[SLOTS + 1];
};

struct trust_cache *trust_cache_new(void)
{
    struct trust_cache *cache = NEW(struct trust_cache);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void trust_cache_free(struct trust_cache *cache)
{
    for (size_t i = 0; i < ARRAY_LEN(cache->slots); i++)
        X509_STORE_free(cache->slots[i].store);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static bool add_certificates(X509_STORE *store, const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    size_t count = 0;
    char no_password[] = "";
    for (X509 *each; (each = PEM_read_bio_X509(text, NULL, NULL, no_password)); X509_free(each))
        count += X509_STORE_add_cert(store, each) == 1;
    bool whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    BIO_free(text);
    return whole && count > 0;
}

static X509_STORE *load(const char *pem)
{
    X509_STORE *store = X509_STORE_new();
    if (!store)
        abort(); /* Out of memory. */
    if (!pem) {
        X509_STORE_set_default_paths(store);
    } else if (!add_certificates(store, pem)) {
        X509_STORE_free(store);
        store = NULL;
    }
    ERR_clear_error();
    return store;
}

/* With no descriptor to spare OpenSSL reads nothing, and does not say so. The empty store would be
 * cached, and would make every server untrusted. */
static int check_system_store(X509_STORE *store, int errnum, struct error *err)
{
    if (sk_X509_OBJECT_num(X509_STORE_get0_objects(store)) > 0)
        return 0;
    struct error cause;
    error_from_errno(&cause, errnum, "cannot read the system's CAs");
    if (!error_is_shortage(&cause))
        return 0;
    *err = cause;
    return -1;
}

static int fill(struct trust_slot *slot, const char *pem, struct error *err)
{
    errno = 0;
    X509_STORE *store = load(pem);
    if (!store)
        return error_invalid(err, "the CA is not a list of PEM certificates");
    if (!pem && check_system_store(store, errno, err) < 0) {
        X509_STORE_free(store);
        return -1;
    }
    X509_STORE_free(slot->store);
    slot->store = store;
    slot->stale_at_ms = clock_mono_ms() + KEEP_MS;
    return 0;
}

X509_STORE *trust_get(struct trust_cache *cache, const char *pem, struct error *err)
{
    struct digest digest = pem ? digest_of(pem, strlen(pem)) : (struct digest){""};
    const char first_byte[] = {digest.hex[0], digest.hex[1], '\0'};
    struct trust_slot *slot = &cache->slots[pem ? strtoul(first_byte, NULL, 16) : SYSTEM_SLOT];

    X509_STORE *store = NULL;
    pthread_mutex_lock(&cache->lock);
    bool kept = slot->store && text_equal(slot->digest.hex, digest.hex) &&
                clock_mono_ms() < slot->stale_at_ms;
    if (kept || fill(slot, pem, err) == 0) {
        slot->digest = digest;
        store = slot->store;
        X509_STORE_up_ref(store);
    }
    pthread_mutex_unlock(&cache->lock);
    return store;
}

X509_STORE *trust_get_named(struct trust_cache *cache, json_t *input, const char *key,
                            struct error *err)
{
    const char *pem = json_get_text(input, key);
    if (text_equal(pem, OWN_CA_WORD) && !(pem = json_get_text(input, OWN_CA_KEY))) {
        error_set(err, "the controller did not supply its CA for service certificates");
        return NULL;
    }
    return trust_get(cache, pem, err);
}
