/* Muster's rules, with no I/O, clock, thread or global state. An adapter reports what happened,
 * calls core_run(), and carries out the actions that come out. The controller and the simulator
 * are two such adapters.
 *
 * Adapters include only the headers at the top of core/:
 *
 *   core.h       starting, running and stopping the core; its actions; the store's answers
 *   link.h       what agents say
 *   outbound.h   how the work that the controller does itself has ended
 *   fleet.h      reading the fleet, its rollouts and its events
 *   plan.h       changing any of that
 *   record.h     what is stored */
#ifndef CORE_CORE_H
#define CORE_CORE_H
#include "core/fleet.h"
#include "core/model/timezone.h"
#include "core/record/change.h"
#include "core/record/message.h"

/* Start-up: core_new(), core_load() for each stored record in byte order of key, core_start(). */
struct core *core_new(uint64_t seed, struct instant now);
int core_load(struct core *core, const char *key, json_t *body, struct error *err);

/* Before core_load(): the secret from which the key of spec/conceal.h is derived. It must be the
 * same at each start, and must not be in the store. */
void core_set_digest_key(struct core *core, const void *secret, size_t length);

/* Optional, before core_start(). Without a table of timezones, no maintenance window opens. */
void core_set_timezones(struct core *core, struct timezone_table table);
void core_deliver_alarms(struct core *core); /* Ask for ACTION_ALARM. */

/* Before core_start(), if the last leader was another controller and did not hand over. */
void core_note_takeover(struct core *core);

/* Queue the commit of a new epoch. Admit no agent and answer no request until core_is_ready(). */
void core_start(struct core *core, struct instant now);
bool core_is_ready(const struct core *core);

/* Do a bounded slice of the work that is due. Call it after reading the input that is waiting,
 * then take the actions. Returns when it next wants calling, which may be at once. */
int64_t core_run(struct core *core, struct instant now);

/* Tell the time to a core that is loaded and will not be run, as for a restore. */
void core_set_time(struct core *core, struct instant now);

/* An adapter asks before it signs anything, or takes anything for expired. */
bool core_trusts_clock(struct core *core, struct instant now);

/* Whether agents have agreed with the wall clock since it last jumped. */
bool core_clock_is_confirmed(const struct core *core);

/* Take the next action, if there is one. The caller ends each action with action_fini(). */
bool core_next_action(struct core *core, struct action *action);

/* The answer to ACTION_COMMIT. `err` is read unless the outcome is COMMIT_DONE. */
void writer_committed(struct core *core, enum commit_outcome outcome, const struct error *err,
                      struct instant now);

/* The answer to ACTION_READ_REVISION: the record, or NULL if it could not be read. */
void writer_revision_read(struct core *core, json_t *record, struct instant now);

/* Have an object of the adapter's saved along with the core's own backlog. */
void core_save_behind(struct core *core, struct unsaved *unsaved);

/* Shut-down: core_stop(), then go on running until core_is_stopped(). Queued changes are finished
 * and the backlog is saved, unless the store fails; links that close no longer count. */
void core_stop(struct core *core, struct instant now);
bool core_is_stopped(const struct core *core);

/* After core_stop(): the lease has lapsed, so all that the core knows of the fleet is going stale.
 * While there is a `reason`, which is what ails the database, it raises an alarm. */
void core_lapse(struct core *core, const char *reason, struct instant now);
bool core_has_lapsed(const struct core *core);

/* Free the core; accepts NULL. The store must have finished with any batch. Changes still queued
 * are answered with an error. */
void core_free(struct core *core);
#endif
