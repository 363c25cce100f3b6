#include "swarm/shell.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"

#define BLANKS " \t"
#define SHELL_SYNTAX "|&<>()$`\\*?#" /* Refused, rather than taken for text. */

/* The word at this place, or "" past the last. */
static const char *word(const json_t *argv, size_t at)
{
    const char *text = json_string_value(json_array_get(argv, at));
    return text ? text : "";
}

static bool is_named(const json_t *argv, const char *name)
{
    return text_equal(basename(word(argv, 0)), name);
}

static int refuse(struct error *err)
{
    return error_set(err, "a swarm host runs only true, false, echo, sleep, and sh -c of those "
                          "and exit, joined by ; or &&");
}

static int run_sleep(const char *seconds, struct shell_run *run, struct error *err)
{
    int64_t ms = 0;
    char *duration = xasprintf("%ss", seconds);
    int rc = duration_parse(duration, &ms, err);
    free(duration);
    run->slept_ms = min_ms(run->slept_ms + ms, DURATION_MAX_MS);
    return rc < 0 ? error_set(err, "sleep takes a number of seconds") : 0;
}

static int run_simple(const json_t *argv, struct shell_run *run, struct error *err)
{
    run->status = is_named(argv, "false") ? 1 : 0;
    if (is_named(argv, "true") || is_named(argv, "false"))
        return 0;
    if (is_named(argv, "sleep") && json_array_size(argv) == 2)
        return run_sleep(word(argv, 1), run, err);
    if (!is_named(argv, "echo"))
        return refuse(err);
    for (size_t i = 1; i < json_array_size(argv); i++)
        buf_printf(&run->output, "%s%s", i > 1 ? " " : "", word(argv, i));
    buf_add_char(&run->output, '\n');
    return 0;
}

static bool ends_command(const char *script)
{
    return strchr(";\n", *script) || text_starts_with(script, "&&");
}

/* Take the words of one command off the front of the script. NULL for syntax that is not emulated.
 */
static json_t *take_command(const char **script)
{
    json_t *argv = json_array();
    const char *at = *script;
    while (!ends_command(at += strspn(at, BLANKS))) {
        bool quoted = *at == '\'' || *at == '"';
        size_t length = quoted ? strcspn(at + 1, *at == '"' ? "\"$`\\" : "'")
                               : strcspn(at, BLANKS ";\n'\"" SHELL_SYNTAX);
        if (quoted ? at[length + 1] != *at : length == 0) {
            json_decref(argv);
            return NULL;
        }
        json_array_append_new(argv, json_stringn(at + quoted, length));
        at += quoted ? length + 2 : length;
    }
    *script = at;
    return argv;
}

static int run_exit(const json_t *argv, struct shell_run *run, struct error *err)
{
    int64_t status = run->status;
    if (json_array_size(argv) > 1 && text_to_count(word(argv, 1), 0, 255, &status, err) < 0)
        return error_prefix(err, "exit");
    run->status = (int)status;
    return 0;
}

static int run_script(const char *script, struct shell_run *run, struct error *err)
{
    for (bool skipping = false;;) {
        json_t *argv = take_command(&script);
        if (!argv)
            return refuse(err);
        bool runs = !skipping && json_array_size(argv) > 0;
        bool exits = runs && is_named(argv, "exit");
        int rc = 0;
        if (runs)
            rc = exits ? run_exit(argv, run, err) : run_simple(argv, run, err);
        json_decref(argv);
        if (rc < 0 || exits || !*script)
            return rc;

        bool conditional = *script == '&';
        skipping = conditional && run->status != 0;
        script += conditional ? 2 : 1;
    }
}

int shell_emulate(const json_t *argv, struct shell_run *run, struct error *err)
{
    if (is_named(argv, "sh") && text_equal(word(argv, 1), "-c") && json_array_size(argv) == 3)
        return run_script(word(argv, 2), run, err);
    return run_simple(argv, run, err);
}
