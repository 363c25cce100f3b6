#include "core/record/record.h"

#include <stdarg.h>
#include <stdlib.h>

static void add(struct batch *batch, struct record record)
{
    if (batch->count == batch->capacity) {
        batch->capacity = batch->capacity * 2 + 4;
        batch->records = xreallocarray(batch->records, batch->capacity, sizeof(struct record));
    }
    batch->records[batch->count++] = record;
}

void batch_put(struct batch *batch, json_t *body, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    add(batch, (struct record){xvasprintf(key_format, args), body});
    va_end(args);
}

void batch_delete(struct batch *batch, const char *key_format, ...)
{
    va_list args;
    va_start(args, key_format);
    add(batch, (struct record){xvasprintf(key_format, args), NULL});
    va_end(args);
}

void batch_move(struct batch *to, struct batch *from)
{
    for (size_t i = 0; i < from->count; i++)
        add(to, from->records[i]);
    free(from->records);
    *from = (struct batch){0};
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
