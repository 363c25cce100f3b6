/* A buffer of bytes that grows as needed, and always ends in a NUL. {0} is an empty buffer. */
#ifndef BASE_BUF_H
#define BASE_BUF_H
#include "base/mem.h"

struct buf {
    char *data; /* NULL until something is added. */
    size_t length;
    size_t capacity;
};

void buf_add(struct buf *buf, const void *data, size_t length);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Keep only the first `length` bytes. */
void buf_truncate(struct buf *buf, size_t length);

/* Drop the first `length` bytes. */
void buf_consume(struct buf *buf, size_t length);

NEVER_NULL const char *buf_text(const struct buf *buf);

/* Hand the content to the caller, who frees it, and leave the buffer empty. */
NEVER_NULL char *buf_take(struct buf *buf);

void buf_fini(struct buf *buf);
#endif
