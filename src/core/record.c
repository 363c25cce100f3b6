#include "core/record.h"

#include <stdlib.h>

PRINTF_LIKE(3, 0)
static void add(struct batch *batch, json_t *body, const char *key_format, va_list args)
{
    if (batch->count == batch->capacity) {
        batch->capacity = batch->capacity * 2 + 4;
        batch->records = xreallocarray(batch->records, batch->capacity, sizeof(struct record));
    }
    batch->records[batch->count++] = (struct record){xvasprintf(key_format, args), body};
}

void batch_put(struct batch *batch, json_t *body, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    add(batch, body, key_format, args);
    va_end(args);
}

void batch_delete(struct batch *batch, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    add(batch, NULL, key_format, args);
    va_end(args);
}

void batch_fini(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free(batch->records[i].key);
        json_decref(batch->records[i].body);
    }
    free(batch->records);
    *batch = (struct batch){0};
}
