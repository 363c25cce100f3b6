#include "probes/frame/execute.h"

#include <stdlib.h>
#include <string.h>

/* A probe's output becomes facts, which cross the link and are stored. More is a probe error. */
#define OUTPUT_BYTES_MAX 65536

/* Standard error is quoted in a one-line message, so all but its end is dropped. */
#define STDERR_TAIL_BYTES_MAX 240

const char **probe_read_argv(json_t *run)
{
    size_t count = json_array_size(run);
    const char **argv = xcalloc(count + 1, sizeof(*argv));
    size_t filled = 0;
    while ((argv[filled] = json_string_value(json_array_get(run, filled))))
        filled++;
    if (count > 0 && filled == count)
        return argv;
    free(argv);
    return NULL;
}

struct stderr_tail probe_stderr_tail(const struct process_result *result)
{
    size_t length = result->errors.length;
    const char *text = text_trim(buf_text(&result->errors), &length);
    struct buf tail = {0};
    if (length > STDERR_TAIL_BYTES_MAX) {
        buf_add_text(&tail, "...");
        text += length - STDERR_TAIL_BYTES_MAX;
        length = STDERR_TAIL_BYTES_MAX;
    }
    buf_add(&tail, text, length);

    struct stderr_tail tail_text;
    text_clean(tail_text.text, sizeof(tail_text.text), buf_text(&tail), tail.length);
    buf_fini(&tail);
    return tail_text;
}

static int explain(const char *what, const struct process_result *result, struct error *err)
{
    if (result->ending == PROCESS_OVERFLOWED)
        return error_set(err, "%s printed more than the limit of %s; make it print less", what,
                         count_of(OUTPUT_BYTES_MAX, "byte").text);
    struct stderr_tail tail_text = probe_stderr_tail(result);
    return error_as(err, result->ending == PROCESS_TIMED_OUT ? ERROR_UNAVAILABLE : ERROR_FAILED,
                    "%s %s%s%s", what, process_ending_text(result->ending, result->code).text,
                    tail_text.text[0] ? ": " : "", tail_text.text);
}

/* A list that ends in NULL. The caller frees it and its texts. */
static char **list_variables(const struct probe_context *context)
{
    char **list = xcalloc(json_object_size(context->env) + 5, sizeof(*list)), **next = list;
    *next++ = xasprintf("MUSTER_ROOT=%s", context->root.path);
    *next++ = xasprintf("MUSTER_HOST=%s", context->host);
    *next++ = xasprintf("MUSTER_SUBCLOUD=%s", context->subcloud);
    if (context->fix_id)
        *next++ = xasprintf(FIX_ID_VARIABLE "=%s", context->fix_id);
    const char *name;
    json_t *value;
    json_object_foreach(context->env, name, value) {
        if (json_is_string(value))
            *next++ = xasprintf("%s=%s", name, json_string_value(value));
    }
    return list;
}

/* A command that keeps a log is a fix's, and may start daemons. */
static int run_in_root(const struct probe_context *context, const char *const *argv, bool as_log,
                       size_t output_bytes_max, struct process_result *result, struct error *err)
{
    char **variables = list_variables(context);
    const struct process_spec spec = {
        .argv = argv,
        .folder = context->root.path,
        .variables = (const char *const *)variables,
        .may_outlive_us = as_log,
    };
    const struct process_limits limits = {
        .deadline_ms = context->deadline_ms,
        .output_bytes_max = output_bytes_max,
        .as_log = as_log,
    };

    int rc = process_run(&spec, &limits, result, err);
    /* Readers see this error, so it cannot quote the command. */
    if (rc < 0 && strchr(argv[0], ' '))
        error_set(err, "%s; its name holds a space, and each argument needs an item of its own",
                  err->text);
    if (rc == 0 && context->env_has_secret)
        buf_fini(&result->errors);
    for (char **variable = variables; *variable; variable++)
        free(*variable);
    free(variables);
    return rc;
}

int probe_execute_any(const struct probe_context *context, const char *const *argv,
                      struct process_result *result, struct error *err)
{
    return run_in_root(context, argv, false, OUTPUT_BYTES_MAX, result, err);
}

int probe_execute_up_to(const struct probe_context *context, const char *const *argv,
                        size_t output_bytes_max, struct process_result *result, struct error *err)
{
    return run_in_root(context, argv, false, output_bytes_max, result, err);
}

static bool is_answer(const json_t *statuses, int code)
{
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        if (json_integer_value(json_array_get(statuses, i)) == code)
            return true;
    }
    return code == 0 || (!statuses && code == 1);
}

int probe_execute(const struct probe_context *context, const char *what, const char *const *argv,
                  struct process_result *result, struct error *err)
{
    return probe_execute_taking(context, what, argv, NULL, result, err);
}

int probe_execute_taking(const struct probe_context *context, const char *what,
                         const char *const *argv, const json_t *statuses,
                         struct process_result *result, struct error *err)
{
    if (probe_execute_any(context, argv, result, err) < 0)
        return error_prefix(err, "%s", what);
    if (result->ending == PROCESS_EXITED && is_answer(statuses, result->code))
        return 0;
    explain(what, result, err);
    process_result_fini(result);
    return -1;
}

static void keep_end(struct buf *output)
{
    if (output->length > FIX_OUTPUT_TAIL_BYTES)
        buf_consume(output, output->length - FIX_OUTPUT_TAIL_BYTES);
}

void fix_add_output(struct fix_context *context, const char *line)
{
    buf_printf(&context->output, "%s\n", line);
    keep_end(&context->output);
}

int fix_execute(struct fix_context *context, const char *what, const char *const *argv,
                struct error *err)
{
    struct process_result result;
    if (run_in_root(&context->host, argv, true, FIX_OUTPUT_TAIL_BYTES, &result, err) < 0)
        return error_prefix(err, "%s", what);

    if (context->host.env_has_secret)
        fix_add_output(context, "(output withheld, since the command's env has a secret)");
    else
        buf_add(&context->output, buf_text(&result.output), result.output.length);
    keep_end(&context->output);

    /* Standard error went to the log, so the explanation quotes none of it. */
    int rc = result.ending == PROCESS_EXITED && result.code == 0 ? 0 : explain(what, &result, err);
    process_result_fini(&result);
    return rc;
}

int fix_execute_list(struct fix_context *context, const char *what, json_t *run, struct error *err)
{
    const char **argv = probe_read_argv(run);
    int rc = argv ? fix_execute(context, what, argv, err)
                  : error_invalid(err, "the request does not name %s", what);
    free(argv);
    return rc;
}
