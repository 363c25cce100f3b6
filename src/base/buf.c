#include "base/buf.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void buf_add(struct buf *buf, const void *data, size_t length)
{
    assert(length < SIZE_MAX / 2 - buf->length);
    size_t needed = buf->length + length + 1;
    if (!buf->data || needed > buf->capacity) {
        buf->capacity = needed + needed / 2 + 32;
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
    }
    if (length > 0)
        memcpy(buf->data + buf->length, data, length);
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    char *text = xvasprintf(format, args);
    buf_add_text(buf, text);
    free(text);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length < buf->length) {
        buf->length = length;
        buf->data[length] = '\0';
    }
}

void buf_consume(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    if (length > 0) {
        memmove(buf->data, buf->data + length, buf->length - length);
        buf_truncate(buf, buf->length - length);
    }
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xcalloc(1, 1);
    *buf = (struct buf){0};
    return text;
}

void buf_fini(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
