#include "formats/inventory_pattern.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* Writing out a pattern recurses once for each range in it, so a longer pattern is refused. */
#define PATTERN_BYTES_MAX 1024

static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

struct range {
    int64_t first, last, step;
    int width;
    bool of_letters; /* The bounds are then places in `letters`. */
};

struct expansion {
    struct inventory *inventory;
    struct inventory_group *group;
    const struct inventory_addresses *addresses;
    struct buf name; /* As far as it has been written out. */
    struct error *err;
};

static bool read_letter(const char *text, int64_t *place)
{
    const char *letter = text[0] && !text[1] ? strchr(letters, text[0]) : NULL;
    *place = letter ? letter - letters : 0;
    return letter != NULL;
}

static bool read_number(const char *text, int64_t min, int64_t *number)
{
    struct error ignored;
    return text_to_count(text, min, INT64_MAX / 2, number, &ignored) == 0;
}

/* Cuts up `text`, which is what lay between the brackets. Returns what is wrong, or NULL. */
static const char *read_range(char *text, struct range *range)
{
    const char *first = strsep(&text, ":"), *last = strsep(&text, ":"), *step = text ? text : "1";
    *range = (struct range){.width = first[0] == '0' && first[1] ? (int)strlen(first) : 0};
    if (!last || !*last)
        return "needs a start and an end, as in [1:9]";
    if (!read_number(step, 1, &range->step))
        return "needs a step of 1 or more, as in [1:9:2]";
    range->of_letters = read_letter(first, &range->first) && read_letter(last, &range->last);
    if (!range->of_letters && !(read_number(*first ? first : "0", 0, &range->first) &&
                                read_number(last, 0, &range->last)))
        return "must run between two numbers or two single letters";
    if (range->width && strlen(last) != strlen(first))
        return "starts with a zero, so both ends must be equally wide, as in [001:100]";
    return range->first > range->last ? "runs backwards; put the lower end first" : NULL;
}

static int expand(struct expansion *expansion, const char *rest)
{
    struct buf *name = &expansion->name;
    const char *open = strchr(rest, '['), *close = open ? strchr(open, ']') : NULL;
    buf_add(name, rest, open ? (size_t)(open - rest) : strlen(rest));
    if (!open)
        return inventory_add_host(expansion->inventory, expansion->group, buf_text(name),
                                  expansion->addresses, expansion->err);
    if (!close)
        return error_invalid(expansion->err, "a [ is never closed; add the ]");

    struct range range;
    char *inside = xstrndup(open + 1, (size_t)(close - open - 1));
    const char *fault = read_range(inside, &range);
    free(inside);
    if (fault)
        return error_invalid(expansion->err, "the range %.*s %s", (int)(close - open + 1), open,
                             fault);

    size_t length = name->length;
    for (int64_t at = range.first; at <= range.last; at += range.step) {
        buf_truncate(name, length);
        if (range.of_letters)
            buf_add_char(name, letters[at]);
        else
            buf_printf(name, "%0*" PRId64, range.width, at);
        if (expand(expansion, close + 1) < 0)
            return -1;
    }
    return 0;
}

/* The caller frees the result. A bare IPv6 address has no port. */
static char *without_port(const char *pattern)
{
    const char *colon = strrchr(pattern, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, DIGITS)])
        return xstrdup(pattern);

    size_t length = (size_t)(colon - pattern), depth = 0, outer_brackets = 0;
    for (const char *c = pattern; c < colon; c++) {
        if (*c == ':' && depth == 0)
            return xstrdup(pattern);
        outer_brackets += *c == '[' && depth == 0;
        depth += *c == '[';
        depth -= *c == ']' && depth > 0;
    }
    bool bracketed = pattern[0] == '[' && colon[-1] == ']' && outer_brackets == 1;
    return bracketed ? xstrndup(pattern + 1, length - 2) : xstrndup(pattern, length);
}

int inventory_add_pattern(struct inventory *inventory, struct inventory_group *group,
                          const char *pattern, const struct inventory_addresses *addresses,
                          struct error *err)
{
    /* This test comes first, since the errors that follow quote the pattern. */
    if (strpbrk(pattern, "= \t"))
        return error_invalid(err, "expected a host's name here; variables follow a host, or go "
                                  "under a group's vars");
    if (strlen(pattern) > PATTERN_BYTES_MAX)
        return error_invalid(err, "this host or pattern is longer than the limit of %s",
                             count_of(PATTERN_BYTES_MAX, "byte").text);

    struct expansion expansion = {inventory, group, addresses, .err = err};
    char *hosts = without_port(pattern);
    int rc = expand(&expansion, hosts);
    free(hosts);
    buf_fini(&expansion.name);
    return rc;
}
