#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_form.h"
#include "checks/kinds.h"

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

char *path_tidy(const char *path)
{
    char *tidy = xstrdup(path), *end = tidy;
    for (const char *at = path; *at; at++) {
        if (at[0] == '/' && at[1] == '.' && (at[2] == '/' || !at[2]))
            at++;
        else if (at[0] != '/' || (at[1] && at[1] != '/'))
            *end++ = *at;
    }
    if (end > tidy)
        *end = '\0';
    return tidy;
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

static void add_part(char *list, size_t size, const char *part)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", part);
}

void verdict_compare(struct verdict *verdict, const char *expected, const char *seen)
{
    add_part(verdict->expected, sizeof(verdict->expected), expected);
    add_part(verdict->seen, sizeof(verdict->seen), seen);
}

void verdict_garbled(struct verdict *verdict)
{
    verdict_give(verdict, STATUS_UNKNOWN, "the agent's answer makes no sense for this check");
}
