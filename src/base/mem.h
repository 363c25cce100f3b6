/* Allocation that cannot fail. Running out of memory aborts, so bound a size that comes from
 * outside before allocating it. */
#ifndef BASE_MEM_H
#define BASE_MEM_H
#include <stdarg.h>
#include <stddef.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ONE_BYTE __attribute__((packed)) /* For an enum of which there are millions. */
#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* A copy of `text`; NULL for NULL. */
char *xstrdup(const char *text);

/* Free *slot and put a copy of `text` (or NULL) there. */
void xstrset(char **slot, const char *text);
#endif
