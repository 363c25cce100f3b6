#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHORT_TEXT_BYTES 512

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_abort(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return or_abort(reallocarray(old, count ? count : 1, size));
}

char *xstrndup(const char *text, size_t length)
{
    return or_abort(strndup(text, length));
}

/* Most texts are short, and vasprintf() costs about twice as much as this. */
char *xvasprintf(const char *format, va_list args)
{
    char attempt[SHORT_TEXT_BYTES], *text;
    va_list copy;
    va_copy(copy, args);
    int length = vsnprintf(attempt, sizeof(attempt), format, copy);
    va_end(copy);
    if (length >= 0 && length < SHORT_TEXT_BYTES)
        return memcpy(xmalloc((size_t)length + 1), attempt, (size_t)length + 1);
    return or_abort(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}

char *xstrdup(const char *text)
{
    return text ? or_abort(strdup(text)) : NULL;
}

void xstrset(char **slot, const char *text)
{
    char *copy = xstrdup(text); /* Copy first, as `text` may lie inside *slot. */
    free(*slot);
    *slot = copy;
}
