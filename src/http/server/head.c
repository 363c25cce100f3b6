#include "http/server/head.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "http/server/percent.h"

const char *http_head_header(struct MHD_Connection *mhd, const char *name)
{
    return MHD_lookup_connection_value(mhd, MHD_HEADER_KIND, name);
}

size_t http_head_body_length(struct MHD_Connection *mhd)
{
    if (http_head_header(mhd, "Transfer-Encoding"))
        return SIZE_MAX;
    /* libmicrohttpd has refused a length that is not a number. */
    const char *text = http_head_header(mhd, "Content-Length");
    unsigned long long length = text ? strtoull(text, NULL, 10) : 0;
    return length < SIZE_MAX ? (size_t)length : SIZE_MAX - 1;
}

struct query_reader {
    json_t *query; /* NULL after an error. */
    struct error *err;
};

static int add_parameter(json_t *query, const char *name, const char *encoded, struct error *err)
{
    if (json_object_get(query, name))
        return error_invalid(err, "the query parameter \"%.64s\" is given twice", name);
    char *value = http_decode(encoded, strlen(encoded), err);
    if (!value)
        return -1;
    json_put_text(query, name, value);
    free(value);
    return 0;
}

static enum MHD_Result read_parameter(void *argument, enum MHD_ValueKind kind, const char *key,
                                      const char *value)
{
    (void)kind;
    struct query_reader *reader = argument;
    if (!key[0] && !value) /* A stray '&'. */
        return MHD_YES;
    char *name = http_decode(key, strlen(key), reader->err);
    if (!name || add_parameter(reader->query, name, value ? value : "", reader->err) < 0)
        json_set_ref(&reader->query, NULL);
    free(name);
    return reader->query ? MHD_YES : MHD_NO;
}

json_t *http_head_query(struct MHD_Connection *mhd, struct error *err)
{
    struct query_reader reader = {json_object(), err};
    MHD_get_connection_values(mhd, MHD_GET_ARGUMENT_KIND, read_parameter, &reader);
    return reader.query;
}

static enum MHD_Result count_framing(void *count, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind, (void)value;
    if (strcasecmp(name, "Content-Length") == 0 || strcasecmp(name, "Transfer-Encoding") == 0)
        ++*(size_t *)count;
    return MHD_YES;
}

static bool names_loopback(const char *authority)
{
    bool bracketed = authority[0] == '[';
    const char *start = authority + bracketed;
    char *host = xstrndup(start, strcspn(start, bracketed ? "]" : ":"));
    struct in_addr v4;
    struct in6_addr v6;
    bool loopback =
        strcasecmp(host, "localhost") == 0 ||
        (inet_pton(AF_INET, host, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
        (inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
    free(host);
    return loopback;
}

unsigned http_head_screen(struct MHD_Connection *mhd, bool loopback_names_only, struct error *err)
{
    /* A proxy in front might settle a doubt about where the body ends in the other way. */
    size_t framings = 0;
    MHD_get_connection_values(mhd, MHD_HEADER_KIND, count_framing, &framings);
    const char *encoding = http_head_header(mhd, "Transfer-Encoding");
    if (framings > 1 || (encoding && strcasecmp(encoding, "chunked") != 0)) {
        error_set(err, "send either one Content-Length or \"Transfer-Encoding: chunked\"");
        return MHD_HTTP_BAD_REQUEST;
    }

    /* A web page can point a name of its own at 127.0.0.1, but the browser still sends the name. */
    const char *host = http_head_header(mhd, "Host");
    if (loopback_names_only && host && !names_loopback(host)) {
        error_set(err,
                  "plain HTTP is served only as localhost or a loopback address, not as "
                  "\"%.64s\"; use one of those in the Host header, or HTTPS",
                  host);
        return MHD_HTTP_MISDIRECTED_REQUEST;
    }
    return 0;
}
