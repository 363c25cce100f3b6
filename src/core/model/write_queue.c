#include "core/model/write_queue.h"

#include "core/model/state.h"

int writer_refuse_in_doubt(const struct core *core, struct error *err)
{
    return error_as(err, ERROR_UNAVAILABLE,
                    "nothing can be changed until the database answers again: %s",
                    core->writer.failure.text);
}

int writer_submit(struct core *core, struct write *write, struct error *err)
{
    struct writer *writer = &core->writer;
    if (core->lapsed)
        return error_as(err, ERROR_UNAVAILABLE, "this controller no longer leads");
    if (core->phase >= CORE_STOPPING)
        return error_as(err, ERROR_UNAVAILABLE, "the controller is shutting down");
    if (writer->state == WRITER_IN_DOUBT)
        return writer_refuse_in_doubt(core, err);
    if (writer->queued >= WRITER_QUEUE_MAX)
        return error_as(err, ERROR_UNAVAILABLE, "%d changes are already waiting; try again shortly",
                        WRITER_QUEUE_MAX);
    write->link = (struct list){0};
    list_append(&writer->queue, &write->link);
    writer->queued++;
    return 0;
}

int64_t writer_trust_returns_ms(const struct core *core)
{
    int64_t ends_ms = core->writer.failed_ms + core->writer.distrust_ms;
    return ends_ms > core->now.mono_ms ? ends_ms : NEVER;
}

bool writer_distrusts_store(const struct core *core)
{
    return core->writer.failing || writer_trust_returns_ms(core) != NEVER;
}

void writer_hurry(struct core *core)
{
    if (core->writer.state == WRITER_IDLE && !core->writer.failing)
        core->writer.due_ms = core->now.mono_ms;
}
