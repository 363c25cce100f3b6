#include "cli/output/terminal.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define ERASE_LINE "\r\033[K"

static struct {
    bool interactive; /* Standard output is a terminal. */
    bool colour;
    bool progress;
    bool progress_shown;
} terminal;

void terminal_setup(void)
{
    /* The API speaks UTF-8 whatever the user's locale, and wcwidth() must agree. */
    setlocale(LC_CTYPE, "C.UTF-8");
    const char *no_colour = getenv("NO_COLOR");
    bool capable = !text_equal(getenv("TERM"), "dumb");
    terminal.interactive = isatty(STDOUT_FILENO);
    terminal.colour = capable && terminal.interactive && !(no_colour && *no_colour);
    terminal.progress = capable && isatty(STDERR_FILENO);
}

enum tone tone_of_state(const char *state)
{
    static const struct {
        const char *state;
        enum tone tone;
    } rows[] = {
        {"in-sync", TONE_GOOD},     {"online", TONE_GOOD},       {"available", TONE_GOOD},
        {"unknown", TONE_DOUBTFUL}, {"degraded", TONE_DOUBTFUL}, {"locked", TONE_DOUBTFUL},
        {"out-of-sync", TONE_BAD},  {"offline", TONE_BAD},       {"failed", TONE_BAD},
        {"complete", TONE_GOOD},    {"paused", TONE_DOUBTFUL},   {"deferred", TONE_DOUBTFUL},
        {"critical", TONE_BAD},     {"major", TONE_BAD},         {"minor", TONE_DOUBTFUL},
        {"good", TONE_GOOD},        {"weak", TONE_DOUBTFUL},     {"missing", TONE_BAD},
        {"lost", TONE_BAD},         {"undone", TONE_DOUBTFUL},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        if (text_equal(state, rows[i].state))
            return rows[i].tone;
    }
    return TONE_PLAIN;
}

char *terminal_clean(const char *text)
{
    size_t length = strlen(text);
    char *clean = xmalloc(length + 4);
    text_clean(clean, length + 4, text, length);
    return clean;
}

size_t terminal_width(const char *text)
{
    size_t width = 0;
    for (size_t left = strlen(text), step; left > 0; left -= step, text += step) {
        wchar_t character;
        step = mbrtowc(&character, text, left, &(mbstate_t){0});
        int columns = step <= left ? wcwidth(character) : 1;
        if (step > left)
            step = 1;
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

PRINTF_LIKE(3, 0)
static void put(FILE *out, enum tone tone, const char *format, va_list args)
{
    static const char *const codes[] = {
        [TONE_STRONG] = "1", [TONE_GOOD] = "32", [TONE_DOUBTFUL] = "33", [TONE_BAD] = "31"};
    char *text = xvasprintf(format, args), *clean = terminal_clean(text);
    progress_clear();
    if (terminal.colour && tone != TONE_PLAIN)
        fprintf(out, "\033[%sm%s\033[0m", codes[tone], clean);
    else
        fputs(clean, out);
    free(clean);
    free(text);
}

void print_span(enum tone tone, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    put(stdout, tone, format, args);
    va_end(args);
}

void print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    put(stdout, TONE_PLAIN, format, args);
    va_end(args);
    putchar('\n');
}

void format_json(struct buf *out, const json_t *value)
{
    /* JSON lets through the control characters above ASCII, which some terminals obey. */
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_ENCODE_ANY |
                                       (terminal.interactive ? JSON_ENSURE_ASCII : 0));
    buf_add_text(out, text ? text : "null");
    free(text);
}

void print_json(const json_t *value)
{
    struct buf text = {0};
    format_json(&text, value);
    progress_clear();
    puts(buf_text(&text));
    buf_fini(&text);
}

void print_note(const char *format, ...)
{
    fflush(stdout);
    va_list args;
    va_start(args, format);
    put(stderr, TONE_PLAIN, format, args);
    va_end(args);
    fputc('\n', stderr);
}

void progress_show(const char *format, ...)
{
    if (!terminal.progress)
        return;
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    /* A line that wraps could not be erased. */
    char line[256];
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t size = window.ws_col >= 4 && window.ws_col < sizeof(line) ? window.ws_col : sizeof(line);
    text_clean(line, size, text, strlen(text));
    fprintf(stderr, ERASE_LINE "%s", line);
    terminal.progress_shown = true;
    free(text);
}

bool progress_is_live(void)
{
    return terminal.progress;
}

void progress_clear(void)
{
    if (terminal.progress_shown)
        fputs(ERASE_LINE, stderr);
    terminal.progress_shown = false;
}
