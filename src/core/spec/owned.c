#include "core/spec/owned.h"

#include <stdlib.h>
#include <string.h>

static void add_thing(json_t *things, const char *text)
{
    char *tidy = path_tidy(text);
    json_array_append_new(things, json_text(tidy));
    free(tidy);
}

json_t *owned_things(const struct check_kind *kind, json_t *spec)
{
    json_t *things = json_array();
    for (const char *const *key = kind->owned_keys; key && *key; key++)
        add_thing(things, json_get_text_or(spec, *key, ""));
    char *implied = kind->implied_file ? kind->implied_file(spec) : NULL;
    if (implied)
        add_thing(things, implied);
    free(implied);
    return things;
}

/* It goes by the text before the first variable and after the last. */
bool owned_may_be_same(const char *a, const char *b)
{
    const char *a_variable = strstr(a, "${"), *b_variable = strstr(b, "${");
    if (!a_variable && !b_variable)
        return strcmp(a, b) == 0;
    size_t i = 0;
    while (a[i] && a[i] == b[i] && a + i != a_variable && b + i != b_variable)
        i++;
    if (a + i != a_variable && b + i != b_variable)
        return false;

    for (size_t j = strlen(a), k = strlen(b); j > 0 && k > 0; j--, k--) {
        if (a[j - 1] == '}' || b[k - 1] == '}' || a[j - 1] != b[k - 1])
            return a[j - 1] == '}' || b[k - 1] == '}';
    }
    return true;
}

bool owned_may_contain(const char *folder, const char *path)
{
    char *anything_within = xasprintf("%s/${}", text_equal(folder, "/") ? "" : folder);
    bool may = owned_may_be_same(anything_within, path);
    free(anything_within);
    return may;
}

bool owned_may_cover(const struct check_kind *kind, json_t *things, const char *thing)
{
    for (size_t i = 0; i < json_array_size(things); i++) {
        const char *own = json_string_value(json_array_get(things, i));
        if (owned_may_be_same(own, thing) ||
            (kind->dictates_within && owned_may_contain(own, thing)))
            return true;
    }
    return false;
}
