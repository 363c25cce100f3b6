/* Reading the core. What these functions return is the core's own: it is valid until the next
 * call that may change the core, and an adapter writes none of it. */
#ifndef CORE_FLEET_H
#define CORE_FLEET_H
#include "core/audit/explain.h"
#include "core/health/reasons.h"
#include "core/model/event_log.h"
#include "core/rollout/advice.h"
#include "core/rollout/view.h"
#include "core/spec/catalogue.h"
#include "core/spec/starlingx.h"

const struct fleet *core_fleet(const struct core *core);
const struct event_log *core_events(const struct core *core);

/* Of struct rollout, oldest first: all that are kept, and those that may still do something. */
const struct index *core_rollouts(const struct core *core);
const struct index *core_live_rollouts(const struct core *core);

/* Of struct alarm: the controller's own, as opposed to any subcloud's. */
const struct index *core_own_alarms(const struct core *core);

/* The time as the core was last told it. */
struct instant core_now(const struct core *core);

/* Rises with each start; agents refuse a controller with a lower one. */
uint64_t core_epoch(const struct core *core);

/* When the run before this one was last known to be alive, by its own clock. */
int64_t core_last_alive_wall_ms(const struct core *core);

/* A ticket for audit_is_answered(): every probe that is sent from now on comes after it. */
uint64_t core_audit_ticket(const struct core *core);

/* A new reference to the audit's bound spec, in which a template has been rendered as `content`.
 * Secrets stay ${secrets.NAME}, so with CHECK_HAS_SECRET its digest is not that of the real file.
 */
json_t *audit_spec_for_display(const struct audit *audit, struct error *err);

/* How busy the core is. */
struct core_gauges {
    size_t links;
    size_t audits_pending;  /* Probes that have yet to be answered. */
    size_t audits_standing; /* Those that the notes of their agents speak for. */
    int64_t audit_lag_ms;   /* How long after it was due the last probe was sent. */
    size_t changes_queued;
    bool store_failing; /* The last commit failed. */
};

struct core_gauges core_gauges(const struct core *core);

/* How many objects wait to be saved. It counts them one by one. */
size_t core_backlog_size(const struct core *core);
#endif
