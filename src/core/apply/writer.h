/* The ordered writer. Each change is planned against the state that the one before it left,
 * checked, committed, applied (which cannot fail) and only then answered. */
#ifndef CORE_APPLY_WRITER_H
#define CORE_APPLY_WRITER_H
#include "core/record/change.h"

void writer_init(struct core *core);

/* Answer every change that is still queued with an error. */
void writer_fini(struct core *core);

/* Apply a slice of the committed change, if there is one. */
void writer_apply(struct core *core);

/* Answer, plan and save. `settled`: nothing that follows from the applied change is still to be
 * worked out. Returns when there is next something to do. */
int64_t writer_run(struct core *core, bool settled);

/* The store's answers; see writer_committed() and writer_revision_read(). */
void writer_take_outcome(struct core *core, enum commit_outcome outcome, const struct error *err,
                         int64_t now_ms);
void writer_take_revision(struct core *core, json_t *record, int64_t now_ms);
#endif
