#include "checks/validate.h"

#include <stdlib.h>
#include <string.h>

#include "base/url_scheme.h"
#include "checks/check.h"

bool text_has_variable(const char *text)
{
    return strstr(text, "${") != NULL;
}

int path_check(const char *path, struct error *err)
{
    if (path[0] != '/')
        return error_invalid(err, "\"%.200s\" is not an absolute path; start it with /", path);
    for (const char *at = path; (at = strstr(at, "/..")); at++) {
        if (at[3] == '/' || at[3] == '\0')
            return error_invalid(err, "\"%.200s\" holds \"..\"; write the path without it", path);
    }
    return 0;
}

bool path_same(const char *path, const char *other)
{
    char *tidy = path_tidy(path), *other_tidy = path_tidy(other);
    bool same = text_equal(tidy, other_tidy);
    free(tidy);
    free(other_tidy);
    return same;
}

int endpoint_check(const char *address, struct error *err)
{
    bool bracketed = address[0] == '[';
    size_t host_length = strcspn(address + bracketed, bracketed ? "[] " : "[] :/");
    const char *rest = address + bracketed + host_length, *separator = bracketed ? "]:" : ":";
    int64_t port;
    if (host_length > 0 && text_starts_with(rest, separator) &&
        text_to_count(rest + strlen(separator), 1, UINT16_MAX, &port, err) == 0)
        return 0;
    return error_invalid(
        err, "\"%.200s\" is not HOST:PORT, such as example.org:443 or [2001:db8::1]:443", address);
}

int url_check(const char *url, struct error *err)
{
    if (!url_has_scheme(url, "http") && !url_has_scheme(url, "https"))
        return error_invalid(err, "the URL must start with http:// or https://");
    const char *authority = strstr(url, "//") + 2;
    size_t length = strcspn(authority, "/?#");
    if (length == 0)
        return error_invalid(err, "the URL names no host");
    if (memchr(authority, '@', length))
        return error_invalid(err, "readers see the URL; put its user and password in a secret, and "
                                  "name that in \"credentials\"");
    return 0;
}

int refuse_key_pair(const char *first, const char *second, struct error *err)
{
    error_invalid(err, "\"%s\" and \"%s\" cannot go together; keep one", first, second);
    return error_within(err, second);
}

int require_filled_in(json_t *spec, const char *key, const char *filled, struct error *err)
{
    bool has_key = json_object_get(spec, key) != NULL;
    if (has_key == (json_object_get(spec, filled) != NULL))
        return 0;
    error_invalid(err,
                  "\"%s\" and \"%s\" go together; `muster apply` fills in the second from the "
                  "files that the first names",
                  key, filled);
    return error_within(err, has_key ? key : filled);
}

int spec_reread(json_t *spec, const char *key, value_reader *read, struct error *err)
{
    json_t *value = json_incref(json_object_get(spec, key));
    if (!value)
        return 0;
    int rc = read(&value, err);
    json_put(spec, key, value);
    return rc < 0 ? error_prefix(err, "%s", key) : 0;
}
