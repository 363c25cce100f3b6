/* A change to what is stored, and the request for one. The caller queues a `struct write` with
 * writer_submit(). When its turn comes, its plan reads the core and fills in a `struct change`,
 * which the writer (apply/writer.h) commits. */
#ifndef CORE_RECORD_CHANGE_H
#define CORE_RECORD_CHANGE_H
#include "base/duration.h"
#include "base/list.h"
#include "core/record/record.h"

#define PLAN_UNFINISHED 1           /* What a plan returns when it has more to do. */
#define AUTO_FIX_USER "(automatic)" /* The user of the changes that the core itself asks for. */

struct core;

/* What a plan fills in. With no records, nothing is committed and the request succeeds. */
struct change {
    struct batch batch;
    struct instant now;
    json_t *event;       /* See change_describe(). */
    const char *message; /* The user's own words for history, or NULL. Borrowed from the request. */
    bool changes_nothing; /* It is committed only for its event, and has no place in history. */
};

/* Say what the change does, for the event log: ("host-locked", "subcloud=a.host=b", "..."). */
void change_describe(struct change *change, const char *type, const char *entity,
                     const char *format, ...) PRINTF_LIKE(4, 5);

void change_fini(struct change *change);

/* A request for a change. It lives inside the caller's own struct, which must last until `done`. */
struct write {
    const char *user; /* Who asks, or NULL. */

    /* Called at the head of the queue. A plan only reads the core; see core/plan.h. A long plan
     * does a slice and returns PLAN_UNFINISHED, to be called again in the next run with the same
     * change. No other change comes in between. */
    int (*plan)(struct write *write, const struct core *core, struct change *change,
                struct error *err);

    /* Called exactly once, from core_run() or core_free(); `err` is NULL on success. It may read
     * the core and call writer_submit(), and nothing else of the core's. */
    void (*done)(struct write *write, const struct error *err);

    struct list link; /* In the writer's queue. */
};
#endif
