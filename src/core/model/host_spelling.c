#include "core/model/host_spelling.h"

#include "base/host_name.h"

static int refuse_ambiguous(const char *name, const char *one, const char *other, struct error *err)
{
    return error_as(err, ERROR_CONFLICT,
                    "%s may be the host %s or the host %s; spell it as one of them", name, one,
                    other);
}

int host_spelling_find(const struct subcloud *subcloud, const char *name, struct host **host,
                       struct error *err)
{
    *host = subcloud ? index_find(&subcloud->hosts, name) : NULL;
    if (*host || !subcloud)
        return 0;
    struct host_name wanted = host_name_fold(name);
    INDEX_FOREACH(struct host, each, &subcloud->hosts) {
        if (!text_equal(host_name_fold(each->name).text, wanted.text))
            continue;
        if (*host)
            return refuse_ambiguous(name, (*host)->name, each->name, err);
        *host = each;
    }
    return 0;
}

int host_spelling_note(json_t *record, const char *name, const char *spelling, struct error *err)
{
    json_t *known = json_object_get(record, "aliases");
    if (text_equal(spelling, name) || json_list_has(known, spelling))
        return 0;
    if (json_array_size(known) >= HOST_ALIASES_MAX)
        return error_as(err, ERROR_CONFLICT,
                        "the host %s already has the limit of %d other spellings; use one of them",
                        name, HOST_ALIASES_MAX);
    json_t *aliases = known ? json_copy(known) : json_array();
    json_array_append_new(aliases, json_text(spelling));
    json_put(record, "aliases", aliases);
    return 0;
}

static void list_under(json_t *lists, const char *key, const char *name)
{
    if (!json_object_get(lists, key))
        json_put(lists, key, json_array());
    json_array_append_new(json_object_get(lists, key), json_text(name));
}

/* {FOLDED: [NAME...]} of the stored hosts, and one name for each new host: that in lower case if it
 * is among the spellings, else the first. */
static json_t *names_by_folded(const struct subcloud *subcloud, json_t *hosts)
{
    json_t *names = json_object(), *written;
    for (size_t i = 0; subcloud && i < subcloud->hosts.count; i++) {
        const struct host *host = index_at(&subcloud->hosts, i);
        list_under(names, host_name_fold(host->name).text, host->name);
    }
    const char *spelling;
    json_object_foreach(hosts, spelling, written) {
        struct host_name folded = host_name_fold(spelling);
        if (!json_object_get(names, folded.text))
            list_under(names, folded.text,
                       json_object_get(hosts, folded.text) ? folded.text : spelling);
    }
    return names;
}

static const char *name_meant(json_t *names, const char *spelling, struct error *err)
{
    json_t *alike = json_object_get(names, host_name_fold(spelling).text);
    if (json_list_has(alike, spelling))
        return spelling;
    const char *first = json_string_value(json_array_get(alike, 0));
    if (json_array_size(alike) == 1)
        return first;
    refuse_ambiguous(spelling, first, json_string_value(json_array_get(alike, 1)), err);
    return NULL;
}

json_t *host_spellings_group(const struct subcloud *subcloud, json_t *hosts, struct error *err)
{
    json_t *names = names_by_folded(subcloud, hosts), *groups = json_object(), *written;
    const char *spelling;
    json_object_foreach(hosts, spelling, written) {
        const char *name = name_meant(names, spelling, err);
        if (!name) {
            error_within(err, spelling);
            json_decref(groups);
            groups = NULL;
            break;
        }
        list_under(groups, name, spelling);
    }
    json_decref(names);
    return groups;
}
