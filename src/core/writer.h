/* The ordered writer. Each change is planned against the state that the one before it left,
 * checked, committed, applied (which cannot fail) and only then answered. */
#ifndef CORE_WRITER_H
#define CORE_WRITER_H
#include "base/duration.h"
#include "base/list.h"
#include "core/record.h"

#define WRITER_QUEUE_MAX 4096
#define PLAN_UNFINISHED 1

struct core;

/* What a plan fills in. With no records, nothing is committed and the request succeeds. */
struct change {
    struct batch batch;
    struct instant now;
    json_t *event; /* See change_describe(). */
};

/* Say what the change does, for the event log: ("host-locked", "subcloud=a.host=b", "..."). */
void change_describe(struct change *change, const char *type, const char *entity,
                     const char *format, ...) PRINTF_LIKE(4, 5);

void change_fini(struct change *change);

/* Lives inside the caller's own struct, which must last until `done`. */
struct write {
    const char *user; /* Who asks, or NULL. */

    /* Called at the head of the queue. It only reads the core; see plan.h. A long one does a slice
     * and returns PLAN_UNFINISHED, to be called again in the next run with the same change. No
     * other change comes in between. */
    int (*plan)(struct write *write, const struct core *core, struct change *change,
                struct error *err);

    /* Called exactly once, from core_run() or core_free(); `err` is NULL on success. It may read
     * the core and call writer_submit(), and nothing else of the core's. */
    void (*done)(struct write *write, const struct error *err);

    struct list link;
};

enum writer_state {
    WRITER_IDLE,
    WRITER_SAVING_BACKLOG,
    WRITER_COMMITTING,
    WRITER_IN_DOUBT,
    WRITER_APPLYING,
    WRITER_SETTLING, /* Applied; the answer waits for health and alarms to follow. */
    WRITER_REFUSING, /* The commit failed, and its caller has yet to hear. */
};

struct writer {
    enum writer_state state;
    struct list queue;
    size_t queued;
    struct write *current;
    struct change change;
    size_t applied; /* Records of the batch that need no more applying. */
    int64_t due_ms; /* Of the next save of the backlog, or the next reading back. */
    bool failing;   /* The last commit failed, with `failure`. */
    struct error failure;
    int64_t failed_ms;   /* When a commit last failed. */
    int64_t distrust_ms; /* For how long after that the store is distrusted; 0 if never. */
};

/* Queue a change. Fails with ERROR_UNAVAILABLE, and never calls `done`, if the queue is full or an
 * earlier commit is in doubt. */
int writer_submit(struct core *core, struct write *write, struct error *err);

/* The answer to ACTION_COMMIT. `err` is read unless the outcome is COMMIT_DONE. */
void writer_committed(struct core *core, enum commit_outcome outcome, const struct error *err,
                      struct instant now);

/* The answer to ACTION_READ_REVISION: the record, or NULL if it could not be read. */
void writer_revision_read(struct core *core, json_t *record, struct instant now);

/* For the rest of the core. */

void writer_init(struct writer *writer);
void writer_fini(struct writer *writer);

/* Whether the store fails, or has failed too recently for one good commit to prove it mended. */
bool writer_distrusts_store(const struct core *core);

/* When that is next to be asked again, or NEVER. */
int64_t writer_trust_returns_ms(const struct core *core);

/* Save the backlog without waiting for more to gather. */
void writer_hurry(struct core *core);

/* Apply a slice of the committed change, if there is one. */
void writer_apply(struct core *core);

/* Answer, plan and save. `settled`: nothing that follows from the applied change is still to be
 * worked out. Returns when there is next something to do. */
int64_t writer_run(struct core *core, bool settled);
#endif
