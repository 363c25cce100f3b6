/* What the probes that one worker runs together have in common. They are of one kind, and all were
 * asked for and watched before the first looks. So what one of them has read is fresh enough for
 * the others, and a later change fires their watches. Nothing here outlasts the worker.
 * The functions take NULL, as in a fix, which must always read afresh. */
#ifndef PROBES_FRAME_BATCH_H
#define PROBES_FRAME_BATCH_H
#include "base/json.h"

struct probe_batch {
    json_t *inputs;      /* Of every probe, in a list. */
    int64_t deadline_ms; /* The latest of theirs, for work that serves them all. */
    json_t *shared;      /* An object. */
    bool saw_unwatched;  /* Of the probe in hand. */
};

/* Leave a value for the other probes, and fetch one, which is borrowed or NULL. Nobody may change a
 * shared value. */
void batch_share(struct probe_batch *batch, const char *key, json_t *value);
json_t *batch_find(const struct probe_batch *batch, const char *key);

/* Say that these facts rest on something whose change would fire no watch. */
void batch_note_unwatched(struct probe_batch *batch);
#endif
