#include "http/client/url.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_form.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/url_scheme.h"
#include "sys/net.h"

/* A copy of one part of the URL, which is empty if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT);
    char *copy = xasprintf("%s", part ? part : "");
    curl_free(part);
    return copy;
}

/* libcurl would convert an international name itself, but later, and only in a UTF-8 locale. */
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

/* libcurl verifies the URL's host, so the server name goes there. A proxy in front of the server
 * may route by the Host header, so that keeps the real host. */
static int ask_for_name(struct http_destination *destination, CURLU *url, const char *host,
                        const char *name, struct error *err)
{
    destination->host_header = xasprintf("Host: %s%s", host, strrchr(destination->address, ':'));
    if (!set_host(url, name, err))
        return error_invalid(err, "\"%.200s\" is not a server's name", name);
    return 0;
}

int http_destination_read(struct http_destination *destination, const char *url,
                          const char *server_name, struct error *err)
{
    *destination = (struct http_destination){0};
    CURLU *parsed = parse(url, err);
    if (!parsed)
        return -1;
    char *host = part_of(parsed, CURLUPART_HOST);
    destination->address = address_of(parsed);
    destination->needs_lookup = !net_is_ip_address(host);
    int rc = server_name ? ask_for_name(destination, parsed, host, server_name, err) : 0;
    destination->url = part_of(parsed, CURLUPART_URL);
    free(host);
    curl_url_cleanup(parsed);
    return rc;
}

void http_destination_fini(struct http_destination *destination)
{
    free(destination->url);
    free(destination->address);
    free(destination->host_header);
}
