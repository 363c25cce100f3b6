/* The backlog is what is saved in the background: facts, alarms and events. Nobody waits for it,
 * and a crash may lose its last moment. An object is listed once however often it changes, and its
 * record is made only when a batch is, so the backlog cannot outgrow the fleet or revive a deleted
 * owner. */
#ifndef CORE_RECORD_BACKLOG_H
#define CORE_RECORD_BACKLOG_H
#include "base/list.h"
#include "core/record/record.h"

struct backlog;

/* An object's place in the backlog. It lives inside the object, which calls backlog_remove()
 * before it is freed. Once the core has stopped, list_remove(&link) will do. */
struct unsaved {
    struct list link;
    void (*save)(struct unsaved *unsaved, struct batch *batch); /* Adds the object's record. */
    /* Optional. Called once the object is stored as it was when it was last added. */
    void (*saved)(struct unsaved *unsaved, struct backlog *backlog);
};

struct backlog {
    struct list waiting;
    struct list in_flight;        /* In the batch that is being committed. */
    struct tombstone *tombstones; /* Records to delete, by key. */
    size_t count;                 /* Of the objects in both lists, which have yet to be stored. */
};

void backlog_init(struct backlog *backlog);
void backlog_fini(struct backlog *backlog);

/* Queue an object to be saved: after all others, or ahead of them. */
void backlog_add(struct backlog *backlog, struct unsaved *unsaved);
void backlog_add_first(struct backlog *backlog, struct unsaved *unsaved);

void backlog_remove(struct backlog *backlog, struct unsaved *unsaved); /* If it is queued. */

/* Delete a record whose object is gone. Takes over `key`. */
void backlog_forget(struct backlog *backlog, char *key);

/* Add up to `limit` records to the batch, oldest first. Report its fate with backlog_settle(). */
void backlog_collect(struct backlog *backlog, struct batch *batch, size_t limit);

/* End the batch of backlog_collect(). If it was not stored, its objects go to the queue's front. */
void backlog_settle(struct backlog *backlog, bool stored);
#endif
