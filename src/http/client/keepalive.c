#include "http/client/keepalive.h"

#include <curl/curl.h>
#include <openssl/x509_vfy.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/text.h"

void http_keepalive_fini(struct http_keepalive *keepalive)
{
    curl_share_cleanup(keepalive->cache);
    X509_STORE_free(keepalive->trusted);
    free(keepalive->address);
    *keepalive = (struct http_keepalive){0};
}

void *http_keepalive_cache_for(struct http_keepalive *keepalive, const char *address,
                               X509_STORE *trusted)
{
    /* libcurl compares every TLS setting before it reuses a connection, but cannot see `trusted`.
     */
    if (keepalive->cache && text_equal(keepalive->address, address) &&
        keepalive->trusted == trusted)
        return keepalive->cache;
    http_keepalive_fini(keepalive);
    keepalive->address = xstrdup(address);
    keepalive->cache = curl_share_init();
    if (!keepalive->cache ||
        curl_share_setopt(keepalive->cache, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT))
        abort(); /* Out of memory. */
    if (trusted && X509_STORE_up_ref(trusted))
        keepalive->trusted = trusted;
    return keepalive->cache;
}
