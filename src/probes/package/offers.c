#include "probes/package/offers.h"

#include <stdio.h>

#include "checks/values/constraint.h"

#define NAMES_LISTED_MAX 8 /* An error is one line. */

struct name_list name_list(json_t *names)
{
    struct buf text = {0};
    size_t listed = 0;
    const char *name;
    json_t *value;
    json_object_foreach(names, name, value) {
        if (listed < NAMES_LISTED_MAX)
            buf_printf(&text, "%s%s", listed++ ? ", " : "", name);
    }
    if (json_object_size(names) > listed)
        buf_printf(&text, " and %zu more", json_object_size(names) - listed);
    struct name_list list;
    text_clean(list.text, sizeof(list.text), buf_text(&text), text.length);
    buf_fini(&text);
    return list;
}

static bool is_better(json_t *offer, json_t *best, enum version_rules rules)
{
    int64_t lead = json_get_int(offer, "priority", 0) - json_get_int(best, "priority", 0);
    if (!best || lead != 0)
        return !best || lead > 0;
    return version_compare(rules, json_get_text(offer, "version"), json_get_text(best, "version"),
                           VERSION_WHOLE) > 0;
}

static void explain_none(json_t *offers, json_t *spec, struct error *err)
{
    json_t *versions = json_object(), *offer;
    size_t i;
    json_array_foreach(offers, i, offer) {
        char text[256];
        snprintf(text, sizeof(text), "%s%s", json_get_text(offer, "version"),
                 json_get_int(offer, "priority", 0) < 0 ? " (ruled out by a pin)" : "");
        json_put_flag(versions, text, true);
    }
    const char *name = json_get_text(spec, "name");
    if (json_object_size(versions) == 0)
        error_as(err, ERROR_NOT_FOUND, "no repository of this host has the package %s", name);
    else
        error_as(err, ERROR_NOT_FOUND, "no version of %s meets \"%s\"; the repositories have %s",
                 name, json_get_text_or(spec, "version", "any version"), name_list(versions).text);
    json_decref(versions);
}

json_t *offers_choose(json_t *offers, json_t *spec, enum version_rules rules, struct error *err)
{
    struct constraint constraint = {0};
    const char *terms = json_get_text(spec, "version");
    if (terms && constraint_parse(terms, &constraint, err) < 0)
        return NULL;
    json_t *best = NULL, *offer;
    size_t i;
    json_array_foreach(offers, i, offer) {
        if (json_get_int(offer, "priority", 0) >= 0 && is_better(offer, best, rules) &&
            constraint_test(&constraint, rules, json_get_text(offer, "version")) !=
                CONSTRAINT_UNMET)
            best = offer;
    }
    if (!best)
        explain_none(offers, spec, err);
    return best;
}

int refuse_removals(json_t *spec, json_t *removed, struct error *err)
{
    return error_set(err, "%s %s would also remove %s; remove that first, with `absent: true`",
                     json_get_flag(spec, "absent") ? "removing" : "installing",
                     json_get_text(spec, "name"), name_list(removed).text);
}
