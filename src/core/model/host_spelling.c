#include "core/model/host_spelling.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_name.h"

/* In subcloud.respelled, for each host whose name is not in its folded form. */
struct respelling {
    char *key; /* "FOLDED NAME", so that those of one folded form lie together. */
    struct host *host;
};

/* To be freed; NULL if the host needs no respelling. */
static char *respelling_key(const struct host *host)
{
    struct host_name folded = host_name_fold(host->name);
    return text_equal(folded.text, host->name) ? NULL : xasprintf("%s %s", folded.text, host->name);
}

void host_spelling_enter(struct host *host)
{
    char *key = respelling_key(host);
    if (!key)
        return;
    struct respelling *respelling = NEW(struct respelling);
    *respelling = (struct respelling){.key = key, .host = host};
    index_add(&host->subcloud->respelled, respelling);
}

void host_spelling_leave(const struct host *host)
{
    char *key = respelling_key(host);
    if (!key)
        return;
    struct respelling *respelling = index_find(&host->subcloud->respelled, key);
    index_set(&host->subcloud->respelled, respelling, false);
    free(respelling->key);
    free(respelling);
    free(key);
}

/* Add the hosts whose names have this folded form to `alike`. */
static void find_alike(const struct subcloud *subcloud, const char *folded, struct index *alike)
{
    const struct index *respelled = &subcloud->respelled;
    struct host *plain = index_find(&subcloud->hosts, folded);
    if (plain && text_equal(host_name_fold(folded).text, folded))
        index_add(alike, plain);
    for (size_t i = index_after(respelled, folded); i < respelled->count; i++) {
        const struct respelling *each = index_at(respelled, i);
        if (!text_starts_with(each->key, folded) || each->key[strlen(folded)] != ' ')
            break;
        index_add(alike, each->host);
    }
}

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
    struct index alike = {0};
    find_alike(subcloud, host_name_fold(name).text, &alike);
    *host = alike.count > 0 ? index_at(&alike, 0) : NULL;
    const struct host *other = alike.count > 1 ? index_at(&alike, 1) : NULL;
    index_fini(&alike);
    return other ? refuse_ambiguous(name, (*host)->name, other->name, err) : 0;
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

/* The name of the host that `spelling` means. A new host gets the folded form if that is among the
 * spellings in `hosts`, and else the first; `new_names` remembers which, by folded form. */
static const char *name_meant(const struct subcloud *subcloud, json_t *hosts, json_t *new_names,
                              const char *spelling, struct error *err)
{
    struct host *host;
    if (host_spelling_find(subcloud, spelling, &host, err) < 0)
        return NULL;
    if (host)
        return host->name;
    struct host_name folded = host_name_fold(spelling);
    if (!json_object_get(new_names, folded.text))
        json_put_text(new_names, folded.text,
                      json_object_get(hosts, folded.text) ? folded.text : spelling);
    return json_get_text(new_names, folded.text);
}

static void list_under(json_t *lists, const char *key, const char *name)
{
    if (!json_object_get(lists, key))
        json_put(lists, key, json_array());
    json_array_append_new(json_object_get(lists, key), json_text(name));
}

json_t *host_spellings_group(const struct subcloud *subcloud, json_t *hosts, struct error *err)
{
    json_t *new_names = json_object(), *groups = json_object(), *written;
    const char *spelling;
    json_object_foreach(hosts, spelling, written) {
        const char *name = name_meant(subcloud, hosts, new_names, spelling, err);
        if (!name) {
            error_within(err, spelling);
            json_decref(groups);
            groups = NULL;
            break;
        }
        list_under(groups, name, spelling);
    }
    json_decref(new_names);
    return groups;
}
