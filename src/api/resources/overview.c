/* The whole fleet at a glance: a state for each subcloud, and the commonest causes of trouble. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/frame/view.h"
#include "api/frame/walk.h"
#include "api/resources/routes.h"
#include "sys/clock.h"

/* The map has no pages. Of a larger fleet, it shows the first by name. */
#define MAP_SUBCLOUDS_MAX 100000

/* Each distinct set of facts is judged and kept. Subclouds with further ones count in no cause. */
#define CAUSES_EXPLAINED_MAX 2000

/* The list has no pages. It shows the commonest causes, and counts the rest. */
#define CAUSES_SHOWN_MAX 20

/* The map is kept as text, since a JSON tree of the whole fleet would take ten times the memory.
 * Names need no escaping. */
struct map_group {
    char *name;
    struct buf names, states;
};

struct map {
    struct index groups;
    size_t shown;
};

static void free_map(void *context)
{
    struct map *map = context;
    INDEX_FOREACH(struct map_group, group, &map->groups) {
        buf_fini(&group->names);
        buf_fini(&group->states);
        free(group->name);
        free(group);
    }
    index_fini(&map->groups);
    free(map);
}

static enum walk_next add_to_map(void *context, const void *item, const void *part)
{
    (void)part;
    struct map *map = context;
    const struct subcloud *subcloud = item;
    struct map_group *group = index_find(&map->groups, subcloud->group->name);
    if (!group) {
        group = NEW(struct map_group);
        group->name = xstrdup(subcloud->group->name);
        index_add(&map->groups, group);
    }
    buf_add_text(&group->names, group->states.length ? ",\"" : "\"");
    buf_add_text(&group->names, subcloud->name);
    buf_add_char(&group->names, '"');
    buf_add_char(&group->states, (char)('0' + subcloud_state(subcloud)));
    return ++map->shown < MAP_SUBCLOUDS_MAX ? WALK_ON : WALK_STOP;
}

static void write_map(const struct map *map, size_t total, struct buf *out)
{
    buf_printf(out, "{\"total\":%zu,\"shown\":%zu,\"legend\":[", total, map->shown);
    for (size_t i = 0; subcloud_state_names[i]; i++)
        buf_printf(out, "%s\"%s\"", i ? "," : "", subcloud_state_names[i]);
    buf_add_text(out, "],\"groups\":[");
    for (size_t i = 0; i < map->groups.count; i++) {
        const struct map_group *group = index_at(&map->groups, i);
        buf_printf(out, "%s{\"name\":\"%s\",\"subclouds\":[%s],\"states\":\"%s\"}", i ? "," : "",
                   group->name, group->names.data, group->states.data);
    }
    buf_add_text(out, "]}\n");
}

static int show_map(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct map *map = request->progress;
    if (!map)
        map = request_keep(request, NEW(struct map), free_map);
    if (!walk_advance(request, walk_of_subclouds(request, add_to_map, map)))
        return ANSWER_UNFINISHED;
    size_t count = core_fleet(request->core)->subclouds.count;
    bool is_cut = map->shown == MAP_SUBCLOUDS_MAX && count > map->shown;
    write_map(map, is_cut ? count : map->shown, out);
    return 0;
}

struct causes {
    json_t *by_signature; /* Audits with one signature have one reason, found once. */
    json_t *by_reason;
    struct instant now;
};

static json_t *find_cause(struct causes *causes, const struct audit *audit)
{
    char signature[NAME_LENGTH_MAX + 600];
    snprintf(signature, sizeof(signature), "%s %d %d %" PRIx64 " %" PRIx64 " %s", audit->name,
             audit->status, audit_is_possible(audit), facts_hash(&audit->facts),
             audit->binding->spec_hash,
             audit_trouble(audit)->failure.text ? audit_trouble(audit)->failure.text : "");
    json_t *cause = json_object_get(causes->by_signature, signature);
    if (cause || json_object_size(causes->by_signature) >= CAUSES_EXPLAINED_MAX)
        return cause;

    struct explanation known;
    audit_explain(audit, causes->now, &known);
    char *key = xasprintf("%s %s", audit->name, known.reason);
    if (!json_object_get(causes->by_reason, key))
        json_put(causes->by_reason, key,
                 json_pack("{ss ss ss si}", "check", audit->name, "status",
                           status_names[audit->status], "reason", known.reason, "subclouds", 0));
    cause = json_object_get(causes->by_reason, key);
    json_object_set_nocheck(causes->by_signature, signature,
                            cause); /* It may end in half a letter. */
    free(key);
    return cause;
}

/* An audit that is merely under way is no cause of trouble, and an offline subcloud has its alarm.
 */
static enum walk_next count_cause(void *causes, const void *item, const void *part)
{
    const struct subcloud *subcloud = item;
    const struct rollup *rollup = part;
    if (subcloud->sync == STATUS_IN_SYNC || !subcloud->health.online)
        return WALK_SKIP;
    if (!rollup || rollup->status == STATUS_IN_SYNC)
        return WALK_ON;
    const struct audit *audit = rollup_deciding_audit(subcloud, rollup);
    bool trouble = audit->status == STATUS_OUT_OF_SYNC || audit_trouble(audit)->failure.count > 0 ||
                   binding_error(audit->binding);
    json_t *cause = trouble ? find_cause(causes, audit) : NULL;
    json_t *count = json_object_get(cause, "subclouds");
    json_integer_set(count, json_integer_value(count) + 1);
    return WALK_ON;
}

static const struct index *rollups_of(const void *item)
{
    const struct subcloud *subcloud = item;
    return &subcloud->rollups;
}

static int commonest_first(const void *a, const void *b)
{
    json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int64_t more = json_get_int(second, "subclouds", 0) - json_get_int(first, "subclouds", 0);
    if (more != 0)
        return more > 0 ? 1 : -1;
    return strcmp(json_get_text(first, "reason"), json_get_text(second, "reason"));
}

static void free_causes(void *context)
{
    struct causes *causes = context;
    json_decref(causes->by_signature);
    json_decref(causes->by_reason);
    free(causes);
}

static int list_causes(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct causes *causes = request->progress;
    if (!causes) {
        causes = request_keep(request, NEW(struct causes), free_causes);
        *causes = (struct causes){.by_signature = json_object(), .by_reason = json_object()};
    }
    causes->now = clock_now();
    const struct index *subclouds = &core_fleet(request->core)->subclouds;
    if (!walk_advance(request, (struct walk){subclouds, rollups_of, count_cause, causes}))
        return ANSWER_UNFINISHED;

    size_t total = 0;
    json_t **sorted = xcalloc(json_object_size(causes->by_reason), sizeof(json_t *)), *cause;
    const char *key;
    json_object_foreach(causes->by_reason, key, cause)
        sorted[total++] = cause;
    qsort(sorted, total, sizeof(json_t *), commonest_first);
    json_t *items = json_array();
    for (size_t i = 0; i < total && i < CAUSES_SHOWN_MAX; i++)
        json_array_append(items, sorted[i]);
    free(sorted);
    return answer_with(out,
                       json_pack("{so sI sn}", "items", items, "total", (json_int_t)total, "next"));
}

const struct route overview_routes[] = {
    {"GET", "/api/v1/map", ROLE_READER, .answer = show_map},
    {"GET", "/api/v1/causes", ROLE_READER, .answer = list_causes},
    {0},
};
