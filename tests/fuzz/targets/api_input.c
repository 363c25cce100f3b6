/* "METHOD PATH", a query as JSON, and a body, one a line, read as their route would have them.
 * What comes out is canonical: read again, it stays the same. */
#include "api/api.h"
#include "api/frame/input.h"
#include "api/frame/router.h"
#include "fuzz.h"

static void try_query(const struct route *route, const char *line)
{
    struct error err = {0};
    json_t *given = json_loads(line, 0, NULL);
    json_t *query = json_is_object(given) ? input_read_query(route, given, &err) : NULL;
    if (json_is_object(given) && succeeded(query, &err)) {
        json_t *again = input_read_query(route, query, &err);
        assert(json_equal(again, query));
        json_decref(again);
    }
    json_decref(query);
    json_decref(given);
}

static void try_body(const struct route *route, const char *line)
{
    struct error err = {0};
    struct buf text = {0};
    buf_add_text(&text, line);
    json_t *body = input_read_body(route, &text, &err);
    if (succeeded(body, &err)) {
        buf_truncate(&text, 0);
        json_write(&text, body);
        json_t *again = input_read_body(route, &text, &err);
        assert(json_equal(again, body));
        json_decref(again);
    }
    json_decref(body);
    buf_fini(&text);
}

static void try_names(const struct route *route, const char *path)
{
    struct error err = {0};
    char *names[PATH_NAMES_MAX] = {0};
    succeeded(route_read_names(route, path, names, &err) == 0, &err);
    for (size_t i = 0; i < PATH_NAMES_MAX; i++) {
        assert(!names[i] || (names[i][0] && text_is_utf8(names[i], strlen(names[i]))));
        free(names[i]);
    }
}

void fuzz(struct input input)
{
    const char *method = strsep(&input.text, " "), *path = next_line(&input.text);
    struct buf allowed = {0};
    const struct route *route = route_find(muster_router.routes, method, path, &allowed);
    buf_fini(&allowed);
    if (!route)
        return;
    try_names(route, path);
    try_query(route, next_line(&input.text));
    try_body(route, next_line(&input.text));
}
