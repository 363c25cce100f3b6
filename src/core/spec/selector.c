#include "core/spec/selector.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define SELECTOR_BYTES_MAX 4096 /* As for any text with no limit of its own. */

/* A selector is a linked list of its terms. */
struct selector {
    char *key;
    bool negated;
    json_t *globs; /* Any of which may match; NULL if the key need only exist. */
    json_t *plain; /* As keys, the values with no wildcard, of which there may be hundreds. */
    struct selector *next;
};

const char *target_label(const struct target_info *target, const char *key)
{
    const char *own = json_get_text(target->host_labels, key);
    return own ? own : json_get_text(target->subcloud_labels, key);
}

static const char *value_of(const struct target_info *target, const char *key)
{
    if (strcmp(key, "subcloud") == 0)
        return target->subcloud;
    if (strcmp(key, "group") == 0)
        return target->group;
    if (strcmp(key, "host") == 0)
        return target->host;
    return target_label(target, key);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t", text[length - 1]))
        text[--length] = '\0';
    return text;
}

static int parse_globs(struct selector *term, char *text, struct error *err)
{
    term->globs = json_array();
    term->plain = json_object();
    while (text) {
        const char *glob = trim(strsep(&text, "|"));
        if (!*glob)
            return error_invalid(err, "a value is missing after \"%s\"", term->key);
        if (strchr(glob, '='))
            return error_invalid(err, "write key=value with one '=', and a comma between terms");
        if (text_is_ascii(glob) && !strpbrk(glob, "*?[\\"))
            json_put_flag(term->plain, glob, true);
        else
            json_array_append_new(term->globs, json_text(glob));
    }
    return 0;
}

static int parse_term(struct selector *term, char *text, struct error *err)
{
    char *values = strchr(text, '=');
    if (values) {
        term->negated = values > text && values[-1] == '!';
        values[term->negated ? -1 : 0] = '\0';
    } else if (*text == '!') {
        term->negated = true;
        text++;
    }
    term->key = xstrdup(trim(text));
    if (!*term->key)
        return error_invalid(err, "a term has no key");
    if (name_check("the label", term->key, err) < 0)
        return -1;
    return values ? parse_globs(term, values + 1, err) : 0;
}

int selector_parse(const char *text, struct selector **out, struct error *err)
{
    *out = NULL;
    if (!text || !text[strspn(text, " \t")])
        return 0;
    if (strlen(text) > SELECTOR_BYTES_MAX)
        return error_invalid(err, "a selector may have at most %d bytes", SELECTOR_BYTES_MAX);

    int rc = 0;
    char *copy = xstrdup(text), *rest = copy;
    for (struct selector **tail = out; rest && rc == 0; tail = &(*tail)->next) {
        *tail = NEW(struct selector);
        rc = parse_term(*tail, trim(strsep(&rest, ",")), err);
    }
    free(copy);
    if (rc < 0) {
        selector_free(*out);
        *out = NULL;
        error_prefix(err, "bad selector \"%.100s\" (terms are key=glob, key!=glob, key or !key)",
                     text);
    }
    return rc;
}

static bool any_glob_matches(const struct selector *term, const char *value)
{
    if (json_object_get(term->plain, value))
        return true;
    for (size_t i = 0; i < json_array_size(term->globs); i++) {
        if (fnmatch(json_string_value(json_array_get(term->globs, i)), value, 0) == 0)
            return true;
    }
    return false;
}

static bool any_alias_matches(const struct selector *term, const struct target_info *target)
{
    if (!target->host_aliases || strcmp(term->key, "host") != 0)
        return false;
    for (size_t i = 0; i < json_array_size(target->host_aliases); i++) {
        const char *alias = json_string_value(json_array_get(target->host_aliases, i));
        if (alias && any_glob_matches(term, alias))
            return true;
    }
    return false;
}

bool selector_matches(const struct selector *selector, const struct target_info *target)
{
    for (const struct selector *term = selector; term; term = term->next) {
        const char *value = value_of(target, term->key);
        bool found = value && (!term->globs || any_glob_matches(term, value) ||
                               any_alias_matches(term, target));
        if (found == term->negated)
            return false;
    }
    return true;
}

void selector_free(struct selector *selector)
{
    while (selector) {
        struct selector *next = selector->next;
        free(selector->key);
        json_decref(selector->globs);
        json_decref(selector->plain);
        free(selector);
        selector = next;
    }
}

int selector_check(json_t **value, struct error *err)
{
    struct selector *selector;
    int rc = selector_parse(json_string_value(*value), &selector, err);
    selector_free(selector);
    return rc;
}
