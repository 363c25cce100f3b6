#include "probes/package/deb_relations.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks/values/version.h"
#include "probes/package/dpkg_tool.h"

/* As dpkg-query prints it: "NAME[:ARCH] [(SIGN VERSION)]". */
struct relation {
    char name[256], sign[3], version[256];
};

/* Read the next relation from a copy of a field, which is cut up on the way. */
static bool next_relation(char **rest, struct relation *relation)
{
    const char *text = strsep(rest, ",|");
    *relation = (struct relation){0};
    if (!text)
        return false;
    sscanf(text, " %255[^ :(]", relation->name);
    const char *terms = strchr(text, '(');
    if (terms)
        sscanf(terms, "(%2[<=>] %255[^)]", relation->sign, relation->version);
    return true;
}

bool deb_relations_name(const char *field, const char *name)
{
    char *copy = xstrdup(field), *rest = copy;
    bool named = false;
    for (struct relation relation; !named && next_relation(&rest, &relation);)
        named = text_equal(relation.name, name);
    free(copy);
    return named;
}

/* A name that is provided without a version has the version "", and meets no terms. */
static bool accepts(const struct relation *relation, const char *version)
{
    if (!relation->sign[0] || !*version)
        return !relation->sign[0];
    int order = version_compare(VERSION_DPKG, version, relation->version, VERSION_WHOLE);
    return strchr(relation->sign, order < 0 ? '<' : order > 0 ? '>' : '=');
}

static void add_name(json_t *names, const char *name, const char *version)
{
    if (!json_object_get(names, name))
        json_put(names, name, json_array());
    json_array_append_new(json_object_get(names, name), json_text(version));
}

/* {NAME: versions} for all that is installed or provided, once `changes` have gone back. An old
 * version is taken to provide what the present one does. */
static json_t *names_on_offer(json_t *installed, json_t *changes)
{
    json_t *names = json_object(), *package;
    const char *key;
    json_object_foreach(installed, key, package) {
        json_t *change = json_object_get(changes, key);
        const char *version = change ? json_get_text(change, "before") : dpkg_version(package);
        if (!version)
            continue;
        add_name(names, json_get_text(package, "name"), version);
        char *copy = xstrdup(json_get_text(package, "provides")), *rest = copy;
        for (struct relation provided; next_relation(&rest, &provided);)
            add_name(names, provided.name, provided.version);
        free(copy);
    }
    return names;
}

static bool is_met(const char *alternatives, json_t *names)
{
    char *copy = xstrdup(alternatives), *rest = copy;
    bool met = false;
    for (struct relation relation; next_relation(&rest, &relation);) {
        json_t *versions = json_object_get(names, relation.name);
        for (size_t i = 0; i < json_array_size(versions); i++)
            met |= accepts(&relation, json_string_value(json_array_get(versions, i)));
    }
    free(copy);
    return met;
}

static bool would_break(json_t *package, json_t *now, json_t *afterwards)
{
    char *copy = xstrdup(json_get_text(package, "depends")), *rest = copy;
    bool breaks = false;
    for (const char *needed; !breaks && (needed = strsep(&rest, ","));)
        breaks = !is_met(needed, afterwards) && is_met(needed, now);
    free(copy);
    return breaks;
}

const char *deb_find_dependant(json_t *installed, json_t *changes)
{
    json_t *now = names_on_offer(installed, NULL), *afterwards = names_on_offer(installed, changes);
    const char *key, *dependant = NULL;
    json_t *package;
    json_object_foreach(installed, key, package) {
        if (!json_object_get(changes, key) && dpkg_version(package) &&
            !dpkg_is_unfinished(package) && would_break(package, now, afterwards))
            dependant = key;
    }
    json_decref(afterwards);
    json_decref(now);
    return dependant;
}
