#include "core/apply/writer.h"

#include <assert.h>

#include "core/apply/apply.h"
#include "core/apply/history.h"
#include "core/apply/record_check.h"
#include "core/model/event_recorder.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"
#include "core/model/write_queue.h"

#define SAVE_DELAY_MS 200  /* For the backlog to gather into one batch. */
#define RETRY_MS SECOND_MS /* Between tries of a store that fails. */

/* How long the store's alarm outlasts a failed commit. The longer time is for a store that fails
 * again within that time, so that the alarm does not flap. */
#define DISTRUST_MS (5 * SECOND_MS)
#define DISTRUST_RELAPSE_MS (3 * MINUTE_MS)

#define BACKLOG_BATCH_MAX 500 /* The loop builds and frees a batch, and changes wait behind it. */
#define BACKLOG_ALONG_MAX 200 /* With each change, so that a busy queue cannot starve it. */
#define PLANS_PER_RUN 64      /* Of those that commit nothing. The rest wait for the next run. */

void writer_init(struct core *core)
{
    core->writer = (struct writer){.due_ms = NEVER};
    list_init(&core->writer.queue);
}

static struct write *dequeue(struct writer *writer)
{
    struct list *link = list_pop(&writer->queue);
    if (!link)
        return NULL;
    writer->queued--;
    return CONTAINER_OF(link, struct write, link);
}

static void end_vetting(struct writer *writer)
{
    overlay_free(writer->overlay);
    history_free(writer->history);
    writer->overlay = NULL;
    writer->history = NULL;
    writer->vetted = 0;
}

static void finish_write(struct writer *writer, const struct error *err)
{
    struct write *write = writer->current;
    end_vetting(writer);
    batch_move(&writer->spent, &writer->change.batch);
    batch_shorten(&writer->spent, FLEET_VISITS_PER_RUN);
    change_fini(&writer->change);
    writer->current = NULL;
    writer->state = WRITER_IDLE;
    if (write)
        write->done(write, err);
}

static void send_batch(struct core *core, enum writer_state state)
{
    core->writer.state = state;
    actions_push(&core->actions, (struct action){.type = ACTION_COMMIT,
                                                 .commit.batch = &core->writer.change.batch});
}

/* The backlog goes first, so that the change's deletions also take whatever it has just saved.
 * Neither that nor history is applied. */
static void commit_change(struct core *core)
{
    struct writer *writer = &core->writer;
    struct change *change = &writer->change;
    struct batch history = {0}, planned = change->batch;
    if (writer->history) {
        history_end(writer->history, change, writer->current->user, &history);
        writer->history_revision = core->fleet.revision + 1;
    }
    end_vetting(writer);
    change->batch = (struct batch){0};
    backlog_collect(&core->backlog, &change->batch, BACKLOG_ALONG_MAX);
    batch_move(&change->batch, &history);
    writer->applied = change->batch.count;
    batch_move(&change->batch, &planned);

    if (change->event) {
        json_put_text(change->event, "user", writer->current->user);
        json_put_int(change->event, "after_seq", (int64_t)core->events.next_seq - 1);
    }
    batch_put(&change->batch,
              json_pack("{sI sO*}", "revision", (json_int_t)core->fleet.revision + 1, "event",
                        change->event),
              REVISION_KEY);
    send_batch(core, WRITER_COMMITTING);
}

static int refuse_faulty(struct core *core, const struct error *why, struct error *err)
{
    error_set(err, "nothing was changed, because of a fault in Muster: %s", why->text);
    log_folded(core, true, "faulty plans", "%s", err->text);
    return -1;
}

/* Check a slice of the planned records, and write their history. Once committed, a record that
 * cannot be applied would stop every later start. */
static int vet_slice(struct core *core, struct error *err)
{
    struct error why;
    struct writer *writer = &core->writer;
    const struct batch *batch = &writer->change.batch;
    for (size_t visits = 0; writer->vetted < batch->count;) {
        if (visits >= FLEET_VISITS_PER_RUN)
            return PLAN_UNFINISHED;
        const struct record *record = &batch->records[writer->vetted++];
        visits += record_visits(record->body);
        if (overlay_add(writer->overlay, record, &why) < 0)
            return refuse_faulty(core, &why, err);
        if (writer->history)
            history_add_record(writer->history, core, record);
    }
    return overlay_check_end(writer->overlay, &why) < 0 ? refuse_faulty(core, &why, err) : 0;
}

static int plan_slice(struct core *core, struct write *write, struct error *err)
{
    struct writer *writer = &core->writer;
    if (!writer->overlay) {
        writer->change.now = core->now;
        int rc = write->plan(write, core, &writer->change, err);
        if (rc != 0)
            return rc;
        writer->overlay = overlay_new(core);
        writer->history = history_new(core, &writer->change, write->user);
    }
    return vet_slice(core, err);
}

/* Returns false if the plan is unfinished, and so still at the head of the queue. */
static bool plan_next(struct core *core)
{
    struct error err;
    struct writer *writer = &core->writer;
    int rc = plan_slice(core, CONTAINER_OF(writer->queue.next, struct write, link), &err);
    if (rc == PLAN_UNFINISHED)
        return false;
    writer->current = dequeue(writer);
    if (rc < 0)
        finish_write(writer, &err);
    else if (writer->change.batch.count == 0)
        finish_write(writer, NULL);
    else
        commit_change(core);
    return true;
}

static void apply_slice(struct core *core)
{
    struct writer *writer = &core->writer;
    struct batch *batch = &writer->change.batch;
    core->sweep.visits = 0;
    while (core->sweep.visits < FLEET_VISITS_PER_RUN && writer->applied < batch->count) {
        struct record *record = &batch->records[writer->applied++];
        core->sweep.visits += record_visits(record->body);
        apply_record(core, record->key, record->body);
    }
    if (writer->applied < batch->count || !apply_sweep(core))
        return;
    event_record_change(core, writer->change.event, core->fleet.revision);
    writer->state = WRITER_SETTLING;
}

static void save_backlog(struct core *core)
{
    struct writer *writer = &core->writer;
    if (list_is_empty(&core->backlog.waiting)) {
        writer->due_ms = NEVER;
        return;
    }
    if (writer->due_ms == NEVER)
        writer->due_ms = core->now.mono_ms + SAVE_DELAY_MS;
    if (core->now.mono_ms >= writer->due_ms || (core->phase == CORE_STOPPING && !writer->failing)) {
        backlog_collect(&core->backlog, &writer->change.batch, BACKLOG_BATCH_MAX);
        send_batch(core, WRITER_SAVING_BACKLOG);
    }
}

/* A store that seemed mended and soon fails again is distrusted for longer, or its alarm would
 * flap with every failure. */
static void note_failure(struct core *core, const struct error *err)
{
    struct writer *writer = &core->writer;
    if (!writer_distrusts_store(core)) {
        bool relapse =
            writer->distrust_ms && core->now.mono_ms < writer->failed_ms + DISTRUST_RELAPSE_MS;
        writer->distrust_ms = relapse ? DISTRUST_RELAPSE_MS : DISTRUST_MS;
    }
    writer->failure = *err;
    writer->failed_ms = core->now.mono_ms;
    backlog_add(&core->backlog, &core->unsaved); /* Something to try the store with. */
}

static void read_back(struct core *core)
{
    struct writer *writer = &core->writer;
    struct error err;
    writer_refuse_in_doubt(core, &err);
    for (struct write *write; (write = dequeue(writer));)
        write->done(write, &err);
    if (core->now.mono_ms >= writer->due_ms) {
        writer->due_ms = NEVER;
        actions_push(&core->actions, (struct action){.type = ACTION_READ_REVISION});
    }
}

static void refuse_unstored(struct writer *writer)
{
    struct error err;
    error_as(&err, ERROR_UNAVAILABLE, "nothing was changed, as it could not be stored: %s",
             writer->failure.text);
    finish_write(writer, &err);
}

void writer_apply(struct core *core)
{
    if (core->writer.state == WRITER_APPLYING)
        apply_slice(core);
}

static bool is_free(const struct writer *writer)
{
    return writer->state == WRITER_IDLE && writer->spent.count == 0;
}

int64_t writer_run(struct core *core, bool settled)
{
    struct writer *writer = &core->writer;
    batch_shorten(&writer->spent, FLEET_VISITS_PER_RUN);
    if (writer->state == WRITER_SETTLING && settled)
        finish_write(writer, NULL);
    else if (writer->state == WRITER_REFUSING)
        refuse_unstored(writer);
    else if (writer->state == WRITER_IN_DOUBT)
        read_back(core);

    for (size_t i = 0; i < PLANS_PER_RUN && is_free(writer) && writer->queued; i++) {
        if (!plan_next(core))
            break;
    }
    if (is_free(writer) && !writer->queued)
        save_backlog(core);

    switch (writer->state) {
    case WRITER_SAVING_BACKLOG:
    case WRITER_COMMITTING:
        return NEVER;
    case WRITER_IDLE:
    case WRITER_IN_DOUBT:
        return writer->queued || writer->spent.count > 0 ? core->now.mono_ms : writer->due_ms;
    case WRITER_APPLYING:
    case WRITER_SETTLING:
    case WRITER_REFUSING:
        break;
    }
    return core->now.mono_ms;
}

void writer_take_outcome(struct core *core, enum commit_outcome outcome, const struct error *err,
                         int64_t now_ms)
{
    struct writer *writer = &core->writer;
    assert(writer->state == WRITER_COMMITTING || writer->state == WRITER_SAVING_BACKLOG);

    /* If in doubt the backlog is simply written again, which does no harm. */
    backlog_settle(&core->backlog, outcome == COMMIT_DONE);
    if (outcome != COMMIT_DONE) {
        note_failure(core, err);
        writer->due_ms = now_ms + RETRY_MS;
    } else if (writer->change.batch.count < BACKLOG_BATCH_MAX) {
        writer->due_ms = NEVER;
    }
    writer->failing = outcome != COMMIT_DONE;

    if (writer->state == WRITER_SAVING_BACKLOG)
        finish_write(writer, NULL);
    else if (outcome == COMMIT_IN_DOUBT)
        writer->state = WRITER_IN_DOUBT;
    else
        writer->state = outcome == COMMIT_DONE ? WRITER_APPLYING : WRITER_REFUSING;
}

void writer_take_revision(struct core *core, json_t *record, int64_t now_ms)
{
    struct writer *writer = &core->writer;
    assert(writer->state == WRITER_IN_DOUBT);
    writer->due_ms = now_ms + RETRY_MS;
    if (record) {
        bool stored = (uint64_t)json_get_int(record, "revision", 0) > core->fleet.revision;
        writer->state = stored ? WRITER_APPLYING : WRITER_REFUSING;
    }
}

void writer_fini(struct core *core)
{
    struct writer *writer = &core->writer;
    struct error err;
    error_as(&err, ERROR_UNAVAILABLE,
             "the controller stopped first; look whether the change was made before repeating it");
    do {
        finish_write(writer, &err);
    } while ((writer->current = dequeue(writer)));
    batch_fini(&writer->spent);
}
