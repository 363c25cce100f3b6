/* URLs are read by libcurl's own parser, so the name that we look up is the one that it dials. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "http/client_private.h"

/* To be freed; empty if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = xasprintf("%s", part ? part : "");
    curl_free(part);
    return copy;
}

static CURLU *parse(const char *text, struct error *err)
{
    if (!text_starts_with(text, "http://") && !text_starts_with(text, "https://")) {
        error_invalid(err, "the URL must start with http:// or https://");
        return NULL;
    }
    CURLU *url = curl_url();
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    if (code == CURLUE_OK)
        return url;
    error_invalid(err, "the URL is malformed: %s", curl_url_strerror(code));
    curl_url_cleanup(url);
    return NULL;
}

char *http_url_public(const char *url, struct error *err)
{
    static const CURLUPart private_parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                              CURLUPART_FRAGMENT};
    CURLU *parsed = parse(url, err);
    if (!parsed)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(private_parts); i++)
        curl_url_set(parsed, private_parts[i], NULL, 0);
    char *text = NULL;
    curl_url_get(parsed, CURLUPART_URL, &text, 0);
    char *copy = xasprintf("%s", text ? text : "");
    curl_free(text);
    curl_url_cleanup(parsed);
    return copy;
}

int call_read_url(struct http_call *call, const struct http_request *request, struct error *err)
{
    CURLU *url = parse(request->url, err);
    if (!url)
        return -1;
    char *host = part_of(url, CURLUPART_HOST), *port = part_of(url, CURLUPART_PORT);
    call->address = xasprintf("%s:%s", host, port);
    call->needs_lookup = host[0] != '[' && inet_pton(AF_INET, host, &(struct in_addr){0}) != 1;
    call->needs_system_store = !request->ca && text_starts_with(request->url, "https://");
    free(host);
    free(port);
    curl_url_cleanup(url);
    return 0;
}
