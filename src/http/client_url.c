/* URLs are read by libcurl's own parser, so the name that we look up is the one that it dials. */
#include <stdlib.h>
#include <string.h>

#include "base/host_form.h"
#include "http/client_private.h"
#include "sys/net.h"

/* To be freed; empty if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = xasprintf("%s", part ? part : "");
    curl_free(part);
    return copy;
}

/* libcurl would do this later, and only in a UTF-8 locale. */
static int spell_host_in_ascii(CURLU *url, struct error *err)
{
    char *host = part_of(url, CURLUPART_HOST), *ascii = host_to_ascii(host, err);
    bool valid = ascii && (text_equal(ascii, host) ||
                           curl_url_set(url, CURLUPART_HOST, ascii, 0) == CURLUE_OK);
    free(ascii);
    free(host);
    return valid ? 0 : error_invalid(err, "the URL's host is not a DNS name");
}

static CURLU *parse(const char *text, struct error *err)
{
    if (!url_has_scheme(text, "http") && !url_has_scheme(text, "https")) {
        error_invalid(err, "the URL must start with http:// or https://");
        return NULL;
    }
    CURLU *url = curl_url();
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    if (code != CURLUE_OK)
        error_invalid(err, "the URL is malformed: %s", curl_url_strerror(code));
    else if (spell_host_in_ascii(url, err) == 0)
        return url;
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

static char *address_of(CURLU *url)
{
    char *host = part_of(url, CURLUPART_HOST), *port = part_of(url, CURLUPART_PORT);
    char *zone = part_of(url, CURLUPART_ZONEID);
    char *address = *zone ? xasprintf("%.*s%%%s]:%s", (int)strcspn(host, "]"), host, zone, port)
                          : xasprintf("%s:%s", host, port);
    free(zone);
    free(host);
    free(port);
    return address;
}

char *http_url_address(const char *url, struct error *err)
{
    CURLU *parsed = parse(url, err);
    char *address = parsed ? address_of(parsed) : NULL;
    curl_url_cleanup(parsed);
    return address;
}

static bool set_host(CURLU *url, const char *name, struct error *err)
{
    char *host = host_for_tls(name, err);
    if (!host)
        return false;
    char *in_url = xasprintf(strchr(host, ':') ? "[%s]" : "%s", host);
    bool valid = curl_url_set(url, CURLUPART_HOST, in_url, 0) == CURLUE_OK;
    free(in_url);
    free(host);
    return valid;
}

/* libcurl verifies the URL's host, so the name goes there, and the real host into a detour. A proxy
 * in front of the server may route by the Host header, so that keeps the real one. */
static int ask_for_name(struct http_call *call, CURLU *url, const char *name, struct error *err)
{
    char *host = part_of(url, CURLUPART_HOST);
    char *header = xasprintf("Host: %s%s", host, strrchr(call->address, ':'));
    call->headers = curl_slist_append(call->headers, header);
    free(header);
    free(host);
    if (!set_host(url, name, err))
        return error_invalid(err, "\"%.200s\" is not a server's name", name);
    char *detour = xasprintf("::%s", call->address);
    call->detour = curl_slist_append(NULL, detour);
    curl_easy_setopt(call->curl, CURLOPT_CONNECT_TO, call->detour);
    free(detour);
    return 0;
}

int call_read_url(struct http_call *call, const struct http_request *request, struct error *err)
{
    CURLU *url = parse(request->url, err);
    if (!url)
        return -1;
    char *host = part_of(url, CURLUPART_HOST);
    call->address = address_of(url);
    call->needs_lookup = !net_is_ip_address(host);
    call->needs_system_store = !request->ca && !request->trusted && !request->unverified &&
                               url_has_scheme(request->url, "https");
    int rc = request->server_name ? ask_for_name(call, url, request->server_name, err) : 0;
    char *whole = part_of(url, CURLUPART_URL);
    curl_easy_setopt(call->curl, CURLOPT_URL, whole);
    free(whole);
    free(host);
    curl_url_cleanup(url);
    return rc;
}
