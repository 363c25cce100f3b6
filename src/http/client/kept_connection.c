#include "http/client/kept_connection.h"

#include <curl/curl.h>
#include <openssl/x509_vfy.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/text.h"

void http_kept_connection_fini(struct http_kept_connection *kept)
{
    curl_share_cleanup(kept->cache);
    X509_STORE_free(kept->trusted);
    free(kept->address);
    *kept = (struct http_kept_connection){0};
}

void *http_kept_connection_cache_for(struct http_kept_connection *kept, const char *address,
                                     X509_STORE *trusted)
{
    /* libcurl compares every TLS setting before it reuses a connection, but not `trusted`. */
    if (kept->cache && text_equal(kept->address, address) && kept->trusted == trusted)
        return kept->cache;
    http_kept_connection_fini(kept);
    kept->address = xstrdup(address);
    kept->cache = curl_share_init();
    if (!kept->cache || curl_share_setopt(kept->cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT))
        abort(); /* Out of memory. */
    if (trusted && X509_STORE_up_ref(trusted))
        kept->trusted = trusted;
    return kept->cache;
}
