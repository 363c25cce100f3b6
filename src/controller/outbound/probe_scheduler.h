/* Runs the probes, polls and fixes that the controller makes itself, as many at once as its open
 * files allow. */
#ifndef CONTROLLER_OUTBOUND_PROBE_SCHEDULER_H
#define CONTROLLER_OUTBOUND_PROBE_SCHEDULER_H
#include <event2/event.h>

#include "core/core.h"
#include "sys/file_store.h"

struct probe_scheduler *probe_scheduler_new(struct event_base *loop, struct core *core,
                                            struct file_store *store, size_t files_max,
                                            struct error *err);

/* Take an ACTION_POLL, ACTION_OUTBOUND_PROBE, ACTION_POLLED_FIX or ACTION_POLLED_ABORT. */
void probe_scheduler_act(struct probe_scheduler *scheduler, const struct action *action);

/* Stopping drops what is queued or under way, and any later action. Freeing also waits for the
 * threads, which a file system that hangs can hold up. Both accept NULL. */
void probe_scheduler_stop(struct probe_scheduler *scheduler);
void probe_scheduler_free(struct probe_scheduler *scheduler);
#endif
