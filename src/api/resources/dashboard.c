#include "api/resources/dashboard.h"

#include <string.h>

/* Trusted types make the browser refuse to parse any string as markup, whatever a script tries. */
#define POLICY                                                                          \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "         \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const char *content_type(const char *path)
{
    const char *ending = strrchr(path, '.');
    return text_equal(ending, ".js")    ? "text/javascript; charset=utf-8"
           : text_equal(ending, ".css") ? "text/css; charset=utf-8"
           : text_equal(ending, ".svg") ? "image/svg+xml"
                                        : "text/html; charset=utf-8";
}

bool dashboard_serve(struct http_exchange *exchange)
{
    const char *method = http_method(exchange), *path = http_path(exchange);
    const struct asset *asset = dashboard_assets;
    while (asset->path && !text_equal(asset->path, text_equal(path, "/") ? "/index.html" : path))
        asset++;
    if (!asset->path || !(text_equal(method, "GET") || text_equal(method, "HEAD")))
        return false;

    struct buf body = {0};
    buf_add(&body, asset->bytes, asset->length);
    http_reply(exchange, 200, content_type(asset->path), &body);
    http_reply_header(exchange, "Content-Security-Policy", POLICY);
    http_reply_header(exchange, "Referrer-Policy", "no-referrer");
    return true;
}
