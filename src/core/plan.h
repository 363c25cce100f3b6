/* Changing what the core holds. A plan checks a request against the present state and writes the
 * records for it; it changes nothing itself. Call a plan from a `struct write`
 * (record/change.h), and queue that with writer_submit(). */
#ifndef CORE_PLAN_H
#define CORE_PLAN_H
#include "core/draft/draft.h"
#include "core/draft/preview.h"
#include "core/draft/undo_draft.h"
#include "core/draft/warnings.h"
#include "core/fleet.h"
#include "core/model/write_queue.h"
#include "core/plan/access.h"
#include "core/plan/fleet.h"
#include "core/plan/guards.h"
#include "core/plan/host.h"
#include "core/plan/join.h"
#include "core/plan/report.h"
#include "core/plan/restore.h"
#include "core/plan/revert.h"
#include "core/plan/review.h"
#include "core/plan/rollout.h"
#include "core/plan/subcloud.h"

/* The plans are in the headers above. The functions below change nothing that anybody waits to see
 * stored, so they need no plan. */

/* Audit as soon as possible, or once more after the pending request. Returns a ticket for
 * audit_is_answered(). */
uint64_t audit_request(struct core *core, const struct audit *audit, struct instant now);

/* Record an event of the adapter's own. */
void core_record_event(struct core *core, const char *type, const char *entity, const char *message,
                       struct instant now);

/* Delete those of the archive's oldest events whose time is up. Returns how many. */
size_t core_expire_archived_events(struct core *core, const struct event_page *oldest);
#endif
