#include "world/store.h"

#include <stdlib.h>
#include <string.h>

#include "rules/rules.h"
#include "world/world.h"

json_t *store_get(const struct store *store, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    char *key = xvasprintf(key_format, args);
    va_end(args);
    const struct entry *record = index_find(&store->records, key);
    free(key);
    return record ? record->body : NULL;
}

uint64_t store_revision(const struct store *store)
{
    return (uint64_t)json_get_int(store_get(store, REVISION_KEY), "revision", 0);
}

static void drop(struct index *records, struct entry *record)
{
    index_remove(records, record);
    entry_free(record);
}

static void delete_below(struct index *records, const char *key)
{
    char *prefix = xasprintf("%s/", key);
    size_t at = index_after(records, prefix);
    while (at < records->count &&
           text_starts_with(((struct entry *)index_at(records, at))->name, prefix))
        drop(records, index_at(records, at));
    free(prefix);
}

/* In "subcloud/S/host/H/facts/C", every second slash ends the key of an owner. */
static void check_owners(struct world *world, const char *key)
{
    size_t slashes = 0;
    if (text_starts_with(key, "history/"))
        return;
    for (const char *slash = key; (slash = strchr(slash + 1, '/'));) {
        if (++slashes % 2 == 0)
            REQUIRE(world, store_get(&world->store, "%.*s", (int)(slash - key), key),
                    "the record %s is stored without its owner", key);
    }
}

void store_write(struct world *world, const struct batch *batch)
{
    struct index *records = &world->store.records;
    for (size_t i = 0; i < batch->count; i++) {
        const struct record *record = &batch->records[i];
        if (world->unchecked && text_starts_with(record->key, "history/"))
            continue; /* Nothing reads it, and such a run is to time the core and not this index. */
        struct entry *old = index_find(records, record->key);
        if (record->body && old) {
            json_set_ref(&old->body, record->body);
        } else if (record->body) {
            check_owners(world, record->key);
            index_add(records, entry_new(record->key, json_incref(record->body)));
        } else {
            if (old)
                drop(records, old);
            delete_below(records, record->key);
        }
        rules_note_stored(world, record->key, record->body);
    }
}

static enum commit_outcome commit(struct world *world)
{
    struct store *store = &world->store;
    if (world_chance(world, store->fail_percent)) {
        world_trace(world, "store: a commit fails");
        return COMMIT_FAILED;
    }
    bool in_doubt = world_chance(world, store->doubt_percent);
    bool stored = !in_doubt || world_chance(world, 50);
    if (stored)
        store_write(world, store->batch);
    if (in_doubt)
        world_trace(world, "store: a commit is in doubt, and %s", stored ? "stored" : "lost");
    return in_doubt ? COMMIT_IN_DOUBT : COMMIT_DONE;
}

static void answer(void *context, struct timer *timer)
{
    (void)timer;
    struct world *world = context;
    struct store *store = &world->store;
    struct message *message = message_of_type(store->batch ? MESSAGE_COMMITTED : MESSAGE_REVISION);
    if (store->batch)
        message->number = commit(world);
    else if (!world_chance(world, store->fail_percent))
        message->body = json_pack("{sI}", "revision", (json_int_t)store_revision(store));
    store->batch = NULL;
    controller_receive(world, message);
}

void store_begin(struct world *world, const struct batch *batch)
{
    struct store *store = &world->store;
    REQUIRE(world, !store->timer.slot, "the store was given two jobs at once");
    store->batch = batch;
    store->timer.fire = answer;
    world_schedule(world, &store->timer, world_between(world, 1, 15 + store->delay_ms));
}

void store_abandon(struct world *world)
{
    struct store *store = &world->store;
    if (store->batch && world_chance(world, 50))
        commit(world);
    store->batch = NULL;
    timers_cancel(&world->events, &store->timer);
}
