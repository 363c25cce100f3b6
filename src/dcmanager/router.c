#include "dcmanager/router.h"

#include <string.h>

#include "dcmanager/common/refusal.h"
#include "dcmanager/routes/routes.h"

#define SUBCLOUDS_PATH "/v1.0/subclouds"

static void add_as_html(struct buf *out, const char *text)
{
    char line[sizeof(((struct error *)NULL)->text)];
    text_clean(line, sizeof(line), text, strlen(text));
    for (const char *c = line; *c; c++) {
        if (strchr("<>&", *c))
            buf_printf(out, "&#%d;", *c);
        else
            buf_add_char(out, *c);
    }
}

/* dcmanager keeps 409 for a subcloud's name that is taken; other conflicts are 422 or 400. */
static unsigned conflict_status(const struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    if (text_starts_with(path, "/v1.0/subcloud-groups"))
        return 400;
    bool adds = text_equal(path, SUBCLOUDS_PATH) || text_equal(path, SUBCLOUDS_PATH "/");
    return adds ? 409 : 422;
}

/* The CLI drops the first line of the page's text, and prints the others. */
static void reply_page(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    const char *title = http_status_text(status);
    struct buf page = {0};
    buf_printf(&page,
               "<html>\n <head>\n  <title>%u %s</title>\n </head>\n <body>\n  <h1>%u %s</h1>\n"
               "  Muster did not carry out the request.<br /><br />\n",
               status, title, status, title);
    add_as_html(&page, err->text);
    buf_add_text(&page, "\n\n\n </body>\n</html>");
    http_reply(exchange, status, "text/html; charset=UTF-8", &page);
}

static void reply_as_keystone(struct http_exchange *exchange, unsigned status,
                              const struct error *err)
{
    struct buf body = {0};
    answer_with(&body, json_pack("{s{si ss so}}", "error", "code", (int)status, "title",
                                 http_status_text(status), "message", json_text(err->text)));
    http_reply(exchange, status, "application/json", &body);
}

/* NULL if the path is dcmanager's or Keystone's. Under /v1, sw-patch owns the paths that software
 * does not. */
static const struct dc_client *patch_client_of(const struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    if (dc_software_client.owns(path))
        return &dc_software_client;
    return dc_sw_patch_client.owns(path) ? &dc_sw_patch_client : NULL;
}

static void refuse(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    const struct dc_client *client = patch_client_of(exchange);
    if (text_starts_with(http_path(exchange), "/v3"))
        reply_as_keystone(exchange, status, err);
    else if (client)
        client->refuse(exchange, status, err);
    else
        reply_page(exchange, status == 409 ? conflict_status(exchange) : status, err);
}

static const struct dc_refusal unserved_jobs[] = {
    {"deploy", "Muster does not install subclouds. Install it by other means, then register it "
               "with `dcmanager subcloud add`"},
    {"reinstall", "Muster does not install subclouds; do that by other means"},
    {"reconfigure", "Muster does not configure subclouds; do that on the subcloud"},
    {"backup", "Muster does not back up or restore subclouds"},
    {"prestage", DC_NO_PRESTAGE},
    {"peer", "Muster has no peer system controllers"},
    {"update_status", "a status cannot be set: Muster derives each from its own audits"},
    {0},
};

static void refuse_path(struct http_exchange *exchange)
{
    const struct dc_client *client = patch_client_of(exchange);
    if (client) {
        client->refuse_path(exchange);
        return;
    }
    const char *path = http_path(exchange);
    const char *verb = text_starts_with(path, SUBCLOUDS_PATH "/") ? strrchr(path, '/') : path;
    const char *why = dc_refusal_for(unserved_jobs, verb);
    if (why)
        http_refuse(exchange, 400, "%s", why);
    else
        http_refuse(exchange, 404,
                    "Muster does not serve %.200s; its manual, dcmanager.md, lists what it does",
                    path);
}

static const struct route *const routes[] = {
    dc_keystone_routes, dc_subcloud_routes, dc_group_routes,    dc_strategy_routes,
    dc_option_routes,   dc_patch_routes,    dc_software_routes, NULL};

const struct router dcmanager_router = {
    .routes = routes,
    .authenticate = dc_authenticate,
    .refuse_path = refuse_path,
    .refuse = refuse,
};
