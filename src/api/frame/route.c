#include "api/frame/route.h"

#include <assert.h>
#include <string.h>

#include "http/server.h"

struct path_match {
    size_t count;
    struct {
        const char *start;
        size_t length;
    } names[PATH_NAMES_MAX];
};

static bool path_matches(const char *pattern, const char *path, struct path_match *match)
{
    match->count = 0;
    while (*pattern) {
        if (text_equal(pattern, "/?"))
            return !*path || text_equal(path, "/");
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        bool takes_rest = text_equal(pattern + strcspn(pattern, "./"), "...}");
        size_t length = takes_rest ? strlen(path) : strcspn(path, "/");
        if (length == 0)
            return false;
        assert(match->count < PATH_NAMES_MAX);
        match->names[match->count].start = path;
        match->names[match->count++].length = length;
        path += length;
        pattern += strcspn(pattern, "/");
    }
    return *path == '\0';
}

const struct route *route_find(const struct route *const *tables, const char *method,
                               const char *path, struct buf *allowed)
{
    if (text_equal(method, "HEAD"))
        method = "GET"; /* The server leaves the body out. */
    for (size_t i = 0; tables[i]; i++) {
        for (const struct route *route = tables[i]; route->path; route++) {
            struct path_match match;
            if (!path_matches(route->path, path, &match))
                continue;
            if (text_equal(route->method, method))
                return route;
            buf_printf(allowed, "%s%s", allowed->length ? ", " : "",
                       text_equal(route->method, "GET") ? "GET, HEAD" : route->method);
        }
    }
    return NULL;
}

int route_read_names(const struct route *route, const char *path, char *names[PATH_NAMES_MAX],
                     struct error *err)
{
    struct path_match match;
    path_matches(route->path, path, &match);
    for (size_t i = 0; i < match.count; i++) {
        names[i] = http_decode(match.names[i].start, match.names[i].length, err);
        if (!names[i])
            return -1;
    }
    return 0;
}

const char *route_guess(const struct route *const *tables, const char *path)
{
    struct guess guess = {.word = path};
    for (size_t i = 0; tables[i]; i++) {
        for (const struct route *route = tables[i]; route->path; route++)
            guess_offer(&guess, route->path);
    }
    return guess.best;
}
