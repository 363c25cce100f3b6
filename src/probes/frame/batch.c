#include "probes/frame/batch.h"

void batch_share(struct probe_batch *batch, const char *key, json_t *value)
{
    if (batch && value)
        json_object_set(batch->shared, key, value);
}

json_t *batch_find(const struct probe_batch *batch, const char *key)
{
    return batch ? json_object_get(batch->shared, key) : NULL;
}

void batch_note_unwatched(struct probe_batch *batch)
{
    if (batch)
        batch->saw_unwatched = true;
}
