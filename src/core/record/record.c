#include "core/record/record.h"

#include <stdarg.h>
#include <stdlib.h>

#define BYTES_PER_VISIT 512
#define BYTES_PER_VALUE 128 /* A value takes as long as so much text. */

static size_t weigh(json_t *value)
{
    size_t bytes = BYTES_PER_VALUE + json_string_length(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        bytes += weigh(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        bytes += weigh(json_object_iter_value(at));
    return bytes;
}

size_t record_visits(json_t *body)
{
    return 1 + weigh(body) / BYTES_PER_VISIT;
}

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
    if (to->records) {
        for (size_t i = 0; i < from->count; i++)
            add(to, from->records[i]);
        free(from->records);
    } else {
        *to = *from;
    }
    *from = (struct batch){0};
}

static void free_record(const struct record *record)
{
    free(record->key);
    json_decref(record->body);
}

void batch_shorten(struct batch *batch, size_t visits)
{
    for (size_t done = 0; done < visits && batch->count > 0;) {
        const struct record *last = &batch->records[--batch->count];
        done += record_visits(last->body);
        free_record(last);
    }
    if (batch->count == 0)
        batch_fini(batch);
}

void batch_fini(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        free_record(&batch->records[i]);
    free(batch->records);
    *batch = (struct batch){0};
}
