#include "core/record/backlog.h"

#include <stdlib.h>
#include <uthash.h>

/* Stands in for an object that is gone, until its record has been deleted. */
struct tombstone {
    char *key;
    struct unsaved unsaved;
    UT_hash_handle hh;
};

static void save_tombstone(struct unsaved *unsaved, struct batch *batch)
{
    batch_delete(batch, "%s", CONTAINER_OF(unsaved, struct tombstone, unsaved)->key);
}

static void free_tombstone(struct tombstone *tombstone)
{
    list_remove(&tombstone->unsaved.link);
    free(tombstone->key);
    free(tombstone);
}

static void drop_tombstone(struct unsaved *unsaved, struct backlog *backlog)
{
    struct tombstone *tombstone = CONTAINER_OF(unsaved, struct tombstone, unsaved);
    HASH_DEL(backlog->tombstones, tombstone);
    free_tombstone(tombstone);
}

void backlog_init(struct backlog *backlog)
{
    list_init(&backlog->waiting);
    list_init(&backlog->in_flight);
    backlog->tombstones = NULL;
    backlog->count = 0;
}

void backlog_fini(struct backlog *backlog)
{
    struct tombstone *first = backlog->tombstones, *tombstone, *next;
    HASH_CLEAR(hh, backlog->tombstones);
    HASH_ITER(hh, first, tombstone, next)
        free_tombstone(tombstone);
    /* An adapter's object may outlast the backlog. */
    while (list_pop(&backlog->waiting) || list_pop(&backlog->in_flight))
        continue;
}

void backlog_add(struct backlog *backlog, struct unsaved *unsaved)
{
    backlog->count += !list_is_linked(&unsaved->link);
    list_append(&backlog->waiting, &unsaved->link);
}

void backlog_add_first(struct backlog *backlog, struct unsaved *unsaved)
{
    backlog_remove(backlog, unsaved);
    backlog->count++;
    list_append(backlog->waiting.next, &unsaved->link);
}

void backlog_remove(struct backlog *backlog, struct unsaved *unsaved)
{
    backlog->count -= list_is_linked(&unsaved->link);
    list_remove(&unsaved->link);
}

void backlog_forget(struct backlog *backlog, char *key)
{
    struct tombstone *tombstone;
    HASH_FIND_STR(backlog->tombstones, key, tombstone);
    if (tombstone) {
        free(key);
    } else {
        tombstone = NEW(struct tombstone);
        tombstone->key = key;
        tombstone->unsaved = (struct unsaved){.save = save_tombstone, .saved = drop_tombstone};
        HASH_ADD_STR(backlog->tombstones, key, tombstone);
    }
    backlog_add(backlog, &tombstone->unsaved);
}

void backlog_collect(struct backlog *backlog, struct batch *batch, size_t limit)
{
    for (struct list *link; limit > 0 && (link = list_pop(&backlog->waiting)); limit--) {
        struct unsaved *unsaved = CONTAINER_OF(link, struct unsaved, link);
        list_append(&backlog->in_flight, link);
        unsaved->save(unsaved, batch);
    }
}

void backlog_settle(struct backlog *backlog, bool stored)
{
    struct list *newer = backlog->waiting.next;
    for (struct list *link; (link = list_pop(&backlog->in_flight));) {
        struct unsaved *unsaved = CONTAINER_OF(link, struct unsaved, link);
        if (!stored) {
            list_append(newer, link);
            continue;
        }
        backlog->count--;
        if (unsaved->saved)
            unsaved->saved(unsaved, backlog);
    }
}
