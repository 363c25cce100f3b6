/* Finding a service's process, and asking whether it is ready. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "probes/service/probe.h"
#include "sys/file.h"

#define STAT_BYTES_MAX 4096

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_STATE = 3, STAT_THREADS = 20, STAT_START_TICKS = 22 };

static const char *stat_field(const char *line, int number)
{
    /* The second field is the program's name in brackets, and may hold anything. */
    const char *at = strrchr(line, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

int service_find_process(int64_t pid, struct service_state *state, struct error *err)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%" PRId64 "/stat", pid);
    struct buf stat = {0};
    int rc = file_read(path, STAT_BYTES_MAX, &stat, err);
    const char *line = buf_text(&stat);

    /* A first thread that ends before the others looks like a zombie too. */
    bool ended = strchr("ZX", *stat_field(line, STAT_STATE)) &&
                 strtoll(stat_field(line, STAT_THREADS), NULL, 10) <= 1;
    int64_t ticks = strtoll(stat_field(line, STAT_START_TICKS), NULL, 10);
    state->running = rc == 0 && !ended;
    state->run = (struct service_run){pid, ticks * SECOND_MS / sysconf(_SC_CLK_TCK)};
    buf_fini(&stat);

    /* /proc may be mounted so that it hides other users' processes. */
    if (rc < 0 && (kill((pid_t)pid, 0) == 0 || errno != ESRCH))
        return error_prefix(err, "the service's process exists, but cannot be examined");
    if (!state->running)
        snprintf(state->detail, sizeof(state->detail), "its process has ended");
    return 0;
}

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
    int rc = argv ? probe_run(context, argv, &result, err) : error_invalid(err, "it is no list");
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
