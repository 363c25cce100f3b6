#include "probes/service/find.h"

#include <stdlib.h>
#include <string.h>

#include "probes/frame/execute.h"
#include "probes/service/process.h"
#include "probes/service/unit.h"

static int read_pid(const struct process_result *result, int64_t *pid, struct error *err)
{
    size_t length = result->output.length;
    const char *start = text_trim(buf_text(&result->output), &length);
    *pid = 0;
    if (result->code != 0 || length == 0)
        return 0;

    char *text = xstrndup(start, length);
    int rc = text_to_count(text, 0, INT32_MAX, pid, err);
    if (rc < 0 && strspn(text, "0123456789 \t\r\n") == length && strpbrk(text, " \t\r\n"))
        error_set(err, "the pid command printed several numbers; make it print the main process "
                       "alone, as pgrep --oldest does");
    else if (rc < 0)
        error_set(err, "the pid command printed something other than a process number");
    free(text);
    return rc;
}

static int find_by_command(const struct probe_context *context, json_t *command,
                           struct service_state *state, struct error *err)
{
    const char **argv = probe_read_argv(command);
    struct process_result result = {0};
    int rc = argv ? probe_execute(context, "the pid command", argv, &result, err)
                  : error_invalid(err, "the request names no unit and no pid command");
    free(argv);
    if (rc < 0)
        return -1;

    int64_t pid;
    rc = read_pid(&result, &pid, err);
    process_result_fini(&result);
    if (rc < 0)
        return -1;
    if (pid != 0)
        return service_find_process(pid, state, err);
    snprintf(state->detail, sizeof(state->detail), "the pid command names no process");
    return 0;
}

int service_find(const struct probe_context *context, json_t *input, struct service_state *state,
                 struct error *err)
{
    *state = (struct service_state){0};
    const char *unit = json_get_text(input, "unit");
    return unit ? service_find_unit(context, unit, state, err)
                : find_by_command(context, json_object_get(input, "pid"), state, err);
}

int service_ask_ready(const struct probe_context *context, json_t *input,
                      struct service_state *state, struct error *err)
{
    json_t *command = json_object_get(input, "ready");
    if (state->starting || !command)
        return !state->starting;

    const char **argv = probe_read_argv(command);
    struct process_result result = {0};
    int rc =
        argv ? probe_execute_any(context, argv, &result, err) : error_invalid(err, "it is no list");
    free(argv);
    if (rc < 0)
        return error_prefix(err, "the ready command");

    /* Clients such as curl and pg_isready have many ways to say no, and a hung service makes them
     * hang. All of that is an answer. */
    bool ready = result.ending == PROCESS_EXITED && result.code == 0;
    if (!ready)
        snprintf(state->detail, sizeof(state->detail), "the ready command %s",
                 process_ending_text(result.ending, result.code).text);
    process_result_fini(&result);
    return ready;
}
