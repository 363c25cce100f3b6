/* The queue of changes that wait for the writer (apply/writer.h), and what the rest of the core
 * may know of how the store is doing. */
#ifndef CORE_MODEL_WRITE_QUEUE_H
#define CORE_MODEL_WRITE_QUEUE_H
#include "core/record/change.h"

#define WRITER_QUEUE_MAX 4096 /* Changes that may wait for a slow store. More are refused. */

/* Queue a change. Fails with ERROR_UNAVAILABLE, and never calls `done`, if the queue is full or an
 * earlier commit is in doubt. */
int writer_submit(struct core *core, struct write *write, struct error *err);

/* Fail with the error that each change gets while a commit is in doubt. */
int writer_refuse_in_doubt(const struct core *core, struct error *err);

/* Whether the store fails, or has failed too recently for one good commit to prove it mended. */
bool writer_distrusts_store(const struct core *core);

/* When writer_distrusts_store() may change by time alone, or NEVER. */
int64_t writer_trust_returns_ms(const struct core *core);

/* Save the backlog without waiting for more to gather. */
void writer_hurry(struct core *core);
#endif
