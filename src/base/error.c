#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/text_clean.h"

/* Errors quote bad input, so they are cleaned here, once, for every log and reply. */
PRINTF_LIKE(3, 0)
static void write_text(struct error *err, const char *cause, const char *format, va_list args)
{
    struct buf text = {0};
    buf_vprintf(&text, format, args);
    if (cause)
        buf_printf(&text, ": %s", cause);
    text_clean(err->text, sizeof(err->text), buf_text(&text), text.length);
    buf_fini(&text);
}

static int classify(struct error *err, enum error_kind kind)
{
    err->kind = kind;
    err->errnum = 0;
    err->pointer[0] = '\0';
    return -1;
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_text(err, NULL, format, args);
    va_end(args);
    return classify(err, ERROR_FAILED);
}

int error_as(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_text(err, NULL, format, args);
    va_end(args);
    return classify(err, kind);
}

int error_from_errno(struct error *err, int errnum, const char *format, ...)
{
    char scratch[128];
    va_list args;
    va_start(args, format);
    write_text(err, strerror_r(errnum, scratch, sizeof(scratch)), format, args);
    va_end(args);
    classify(err, ERROR_FAILED);
    err->errnum = errnum;
    return -1;
}

bool error_is_shortage(const struct error *err)
{
    return err->errnum == EMFILE || err->errnum == ENFILE || err->errnum == ENOBUFS ||
           err->errnum == ENOMEM;
}

int error_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_text(err, err->text, format, args);
    va_end(args);
    return -1;
}

int error_within(struct error *err, const char *key)
{
    struct buf pointer = {0};
    buf_add_char(&pointer, '/');
    for (const char *c = key; *c; c++) {
        if (*c == '~' || *c == '/')
            buf_add_text(&pointer, *c == '~' ? "~0" : "~1");
        else
            buf_add_char(&pointer, *c);
    }
    buf_add_text(&pointer, err->pointer);
    text_clean(err->pointer, sizeof(err->pointer), pointer.data, pointer.length);
    buf_fini(&pointer);
    return -1;
}
