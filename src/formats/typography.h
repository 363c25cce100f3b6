/* Characters that web pages and word processors leave in pasted text, and that look like plain ones
 * or like nothing. Each function returns the length of such a character at `text`, or 0. */
#ifndef FORMATS_TYPOGRAPHY_H
#define FORMATS_TYPOGRAPHY_H
#include <stddef.h>

size_t typography_space(const char *text);      /* A no-break, thin or wide space. */
size_t typography_invisible(const char *text);  /* A zero-width character or a mark of direction. */
size_t typography_line_break(const char *text); /* One that is neither CR nor LF. */
size_t typography_quote(const char *text);      /* A curly quote, single or double. */
#endif
