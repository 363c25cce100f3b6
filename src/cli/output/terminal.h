/* What reaches the user's screen. Every line is cleaned here, since much comes from agents. */
#ifndef CLI_OUTPUT_TERMINAL_H
#define CLI_OUTPUT_TERMINAL_H
#include "base/json.h"

/* Shown only on a terminal, and not with NO_COLOR. */
enum tone { TONE_PLAIN, TONE_STRONG, TONE_GOOD, TONE_DOUBTFUL, TONE_BAD };

void terminal_setup(void);

/* The tone of a state such as "in-sync" or "offline". */
enum tone tone_of_state(const char *state);

/* A copy that is one line with no control characters; the caller frees it. */
char *terminal_clean(const char *text);

/* How many columns clean text takes. */
size_t terminal_width(const char *text);

/* To standard output: part of a line, a whole line, and a document. */
void print_span(enum tone tone, const char *format, ...) PRINTF_LIKE(2, 3);
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
void print_json(const json_t *value);

/* As print_json(), but appended to `out`, with no newline at the end. */
void format_json(struct buf *out, const json_t *value);

/* A line on standard error. */
void print_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* A line on standard error that the next output replaces. Only on a terminal. */
void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);
void progress_clear(void);
bool progress_is_live(void);
#endif
