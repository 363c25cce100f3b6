/* Two selectors, one a line. Joined by a comma in either order, they select what both do. */
#include "example_host.h"
#include "fuzz.h"

#define JOINED_BYTES_MAX 4096

enum outcome { REFUSED, PASSED_OVER, SELECTED };

static enum outcome try_selector(const char *text)
{
    struct error err = {0};
    struct selector *selector;
    if (!succeeded(selector_parse(text, &selector, &err) == 0, &err)) {
        assert(!selector);
        return REFUSED;
    }
    bool selected = selector_matches(selector, example_host());
    selector_free(selector);
    return selected ? SELECTED : PASSED_OVER;
}

static enum outcome try_joined(const char *first, const char *second)
{
    char *text = xasprintf("%s, %s", first, second);
    enum outcome outcome = try_selector(text);
    free(text);
    return outcome;
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t")];
}

void fuzz(struct input input)
{
    const char *first = next_line(&input.text), *second = next_line(&input.text);
    enum outcome a = try_selector(first), b = try_selector(second), both = a < b ? a : b;
    if (is_blank(first) || is_blank(second) || input.length >= JOINED_BYTES_MAX)
        return;
    assert(try_joined(first, second) == both && try_joined(second, first) == both);
}
