#include "core/apply/history.h"

#include <stdlib.h>

#include "core/apply/record_check.h"
#include "core/model/state.h"
#include "core/record/history.h"
#include "core/spec/catalogue.h"
#include "core/spec/fleet_file.h"

/* Keeps each part small enough to read in one piece. A check may hold a whole file. */
#define PART_WEIGHT_MAX 500
#define CHECK_WEIGHT 100

struct history {
    uint64_t revision;
    struct batch out;
    json_t *listed, *files;
    json_t *part; /* The changes that are not yet in a record. */
    size_t part_weight, parts;
    json_int_t created, changed, deleted;
};

static void end_part(struct history *history)
{
    if (history->part_weight == 0)
        return;
    batch_put(&history->out, json_pack("{so}", "changes", history->part), HISTORY_PART_KEY,
              history->revision, history->parts++);
    history->part = json_array();
    history->part_weight = 0;
}

static void add_change(struct history *history, const char *section, const char *name,
                       json_t *before, json_t *after, bool with_values)
{
    (*(!before ? &history->created : !after ? &history->deleted : &history->changed))++;
    if (json_array_size(history->listed) < HISTORY_LISTED_MAX)
        json_array_append_new(history->listed,
                              history_change_new(section, name, before, after, false));
    json_array_append_new(history->part,
                          history_change_new(section, name, before, after, with_values));
    history->part_weight += text_equal(section, section_names[SECTION_CHECKS]) ? CHECK_WEIGHT : 1;
    if (history->part_weight >= PART_WEIGHT_MAX)
        end_part(history);
}

static void add_files(struct history *history, json_t *spec)
{
    const char *path;
    json_t *sha256;
    json_object_foreach(json_object_get(spec, "sources"), path, sha256)
        json_put_flag(history->files, json_string_value(sha256), true);
}

/* A host's key and the date of its join are no user's doing. */
static json_t *host_values(json_t *record)
{
    json_t *values = record ? host_spec_declared(record) : NULL;
    json_object_set(values, "locked", json_object_get(record, "locked"));
    return values;
}

static void add_host(struct history *history, const struct fleet *fleet, const char *owner,
                     const char *host_name, json_t *body)
{
    const struct subcloud *subcloud = index_find(&fleet->subclouds, owner);
    const struct host *host = subcloud ? index_find(&subcloud->hosts, host_name) : NULL;
    json_t *before = host_values(host ? host->spec.json : NULL), *after = host_values(body);
    char *name = xasprintf("%s/%s", owner, host_name);
    add_change(history, HOSTS_SECTION, name, before, after, true);
    free(name);
    json_decref(before);
    json_decref(after);
}

/* Its hosts go with a subcloud, though the change has no record of them. */
static void add_deleted_hosts(struct history *history, const struct fleet *fleet, const char *name)
{
    const struct subcloud *subcloud = index_find(&fleet->subclouds, name);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts)
        add_host(history, fleet, name, host->name, NULL);
}

/* A catalogue is one record, but it is its items that change. */
static void add_items(struct history *history, const char *catalogue, json_t *before, json_t *after)
{
    const char *id;
    json_t *item;
    json_object_foreach(after, id, item) {
        if (!json_equal(json_object_get(before, id), item))
            add_change(history, catalogue, id, json_object_get(before, id), item, true);
    }
    json_object_foreach(before, id, item) {
        if (!json_object_get(after, id))
            add_change(history, catalogue, id, item, NULL, true);
    }
}

/* A new object with what history may hold of an entry, which is never a secret or a token's hash.
 */
static json_t *entry_values(json_t *body)
{
    static const char *const shown[] = {"role", "subcloud", "group", "uses", "id", "entity"};
    json_t *values = body ? json_object() : NULL;
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        json_object_set(values, shown[i], json_object_get(body, shown[i]));
    return values;
}

static void add_entry(struct history *history, const struct fleet *fleet,
                      const struct record_key *key, json_t *body)
{
    static const char *const records[] = {"user", "secret", "join-token", "suppression", NULL};
    static const char *const sections[] = {"users", "secrets", "join-tokens", "suppressions"};
    const char *name = key->parts[1];
    const struct index *entries = fleet_entries((struct fleet *)fleet, key->parts[0]); /* Reads. */
    const struct entry *old = index_find(entries, name);

    if (entries == &fleet->catalogues && !strstr(name, CATALOGUE_DELETED_SUFFIX))
        add_items(history, name, old ? old->body : NULL, body);
    int sort = text_find(records, key->parts[0]);
    if (sort < 0)
        return;
    json_t *before = entry_values(old ? old->body : NULL), *after = entry_values(body);
    add_change(history, sections[sort], name, before, after, entries != &fleet->secrets);
    json_decref(before);
    json_decref(after);
}

void history_add_record(struct history *history, const struct core *core,
                        const struct record *record)
{
    const char *name;
    int section = section_of_record(record->key, &name);
    if (section >= 0) {
        json_t *before = fleet_declared(&core->fleet, (enum section)section, name);
        add_change(history, section_names[section], name, before, record->body, true);
        add_files(history, before);
        add_files(history, record->body);
        if (section == SECTION_SUBCLOUDS && before && !record->body)
            add_deleted_hosts(history, &core->fleet, name);
        return;
    }

    struct record_key key = record_key_read(record->key);
    if (key.type == RECORD_HOST) {
        add_host(history, &core->fleet, key.parts[1], key.parts[3], record->body);
    } else if (key.type == RECORD_ENTRY) {
        add_entry(history, &core->fleet, &key, record->body);
    } else if (key.type == RECORD_ROLLOUT && record->body) {
        const struct rollout *old = index_find(&core->rollouts.all, key.parts[1]);
        add_change(history, "rollouts", key.parts[1] + strspn(key.parts[1], "0"),
                   old ? old->stored.json : NULL, record->body, false);
    }
    record_key_fini(&key);
}

static void write_files(struct history *history)
{
    json_t *hashes = json_array(), *unused;
    const char *sha256;
    json_object_foreach(history->files, sha256, unused)
        json_array_append_new(hashes, json_string(sha256));
    if (json_array_size(hashes) > 0)
        batch_put(&history->out, json_pack("{sO}", "files", hashes), HISTORY_FILES_KEY,
                  history->revision);
    json_decref(hashes);
}

struct history *history_new(const struct core *core, const struct change *change, const char *user)
{
    if (!user || text_equal(user, AUTO_FIX_USER) || change->changes_nothing)
        return NULL;
    struct history *history = NEW(struct history);
    *history = (struct history){.revision = core->fleet.revision + 1,
                                .listed = json_array(),
                                .files = json_object(),
                                .part = json_array()};
    return history;
}

void history_end(struct history *history, const struct change *change, const char *user,
                 struct batch *out)
{
    end_part(history);
    write_files(history);
    batch_move(out, &history->out);

    const char *type = json_get_text_or(change->event, "type", "");
    const char *message =
        change->message ? change->message : json_get_text_or(change->event, "message", "");
    batch_put(out,
              json_pack("{sI so so so ss sI sI sI sO}", "revision", (json_int_t)history->revision,
                        "time", json_time(change->now.wall_ms), "user", json_text(user), "message",
                        json_text(message), "type", type, "created", history->created, "changed",
                        history->changed, "deleted", history->deleted, "changes", history->listed),
              HISTORY_ENTRY_KEY, history->revision);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    batch_fini(&history->out);
    json_decref(history->listed);
    json_decref(history->files);
    json_decref(history->part);
    free(history);
}
