/* Makes untrusted bytes safe to show in a log, an error or a terminal. Nothing here can fail, so
 * base/error.c can use it on every message. */
#ifndef BASE_TEXT_CLEAN_H
#define BASE_TEXT_CLEAN_H
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/mem.h"

/* Copy untrusted bytes as one line of valid UTF-8. Control and bidirectional characters are
 * dropped (white space becomes a space), bad bytes become '?', and text that does not fit ends
 * in "...". text_clean_lines() keeps the newlines. */
void text_clean(char *out, size_t size, const char *text, size_t length);
void text_clean_lines(char *out, size_t size, const char *text, size_t length);
void text_vprintf_clean(char *out, size_t size, const char *format, va_list args) PRINTF_LIKE(3, 0);

/* Whether the bytes are valid UTF-8 with no NUL. */
bool text_is_utf8(const char *text, size_t length);
#endif
