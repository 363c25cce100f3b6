/* Everything durable is a record: a JSON object under a key that reads like a path.
 *
 *   meta/NAME    group/G    check/C    event/SEQ    and the entries that model/fleet.h lists
 *   subcloud/S   subcloud/S/host/H   subcloud/S/host/H/facts/C   subcloud/S/verdicts
 *   subcloud/S/verdicts/C   subcloud/S/host/H/verdicts
 *   rollout/ID   rollout/ID/S/H   and those of history.h
 *
 * What belongs to an object lies under its key. So one deletion takes it all, and in byte order
 * an owner comes before what it owns. */
#ifndef CORE_RECORD_RECORD_H
#define CORE_RECORD_RECORD_H
#include "base/json.h"

#define REVISION_KEY "meta/revision"
#define EPOCH_KEY "meta/epoch"
#define CONTROLLER_KEY "meta/controller"
#define RESTORED_KEY "meta/restored"
#define SUBCLOUD_KEY "subcloud/%s"
#define HOST_KEY SUBCLOUD_KEY "/host/%s"
#define ROLLOUT_KEY "rollout/%s"
#define STEP_KEY ROLLOUT_KEY "/%s/%s"

/* Parts of keys under a subcloud or a host. The name of the health record sorts after "host", so
 * the record is loaded after the hosts that it describes. */
#define HEALTH_RECORD_NAME "verdicts"
#define FACTS_NAME "facts"
#define RESTORE_BAR_NAME "held" /* Bars an audit's automatic fix; see plan/restore.h. */

struct record {
    char *key;
    json_t *body; /* NULL deletes this key and every key that starts with it and '/'. */
};

/* Records that are stored in order, all or none. {0} is an empty batch. */
struct batch {
    struct record *records;
    size_t count;
    size_t capacity;
};

/* Add a record. The batch takes over the caller's reference to `body`, which nobody may change from
 * then on: the store reads it from its own thread. */
void batch_put(struct batch *batch, json_t *body, const char *key_format, ...) PRINTF_LIKE(3, 4);

/* Add the deletion of a key, and of every key under it. */
void batch_delete(struct batch *batch, const char *key_format, ...) PRINTF_LIKE(2, 3);

/* The work of going through a body once, in the visits of model/fleet.h: at least 1. One body may
 * hold a whole file or a thousand labels, so a slice must not go by the number of records. */
size_t record_visits(json_t *body);

/* Append the records of `from`, which is left empty. */
void batch_move(struct batch *to, struct batch *from);

/* Free the last records, for about so many visits. A batch that this empties holds no memory. */
void batch_shorten(struct batch *batch, size_t visits);
void batch_fini(struct batch *batch);

enum commit_outcome {
    COMMIT_DONE,
    COMMIT_FAILED,   /* Certainly not stored. */
    COMMIT_IN_DOUBT, /* Perhaps stored: REVISION_KEY will tell. */
};
#endif
