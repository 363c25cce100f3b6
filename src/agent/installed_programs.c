#include "agent/installed_programs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guard/stamps.h"
#include "probes/worker_protocol.h"
#include "sys/clock.h"
#include "sys/process_run.h"

#define START_TIMEOUT_MS (20 * SECOND_MS)
#define OUTPUT_BYTES_MAX (64 << 10)
#define COMPLAINT_BYTES_MAX 256

/* Every program of ours links this. A list without it is that of a wrapper, such as a shell. */
#define OUR_LIBRARY "libjansson.so"

/* `variable` may be NULL. */
static int run_version(const char *program, const char *variable, struct process_result *result,
                       struct error *err)
{
    const struct process_spec spec = {.argv = (const char *const[]){program, "--version", NULL},
                                      .variables = (const char *const[]){variable, NULL},
                                      .whole_environment = true};
    const struct process_limits limits = {.deadline_ms = clock_mono_ms() + START_TIMEOUT_MS,
                                          .output_bytes_max = OUTPUT_BYTES_MAX};
    return process_run(&spec, &limits, result, err);
}

static bool has_succeeded(const struct process_result *result)
{
    return result->ending == PROCESS_EXITED && result->code == 0;
}

static int check_start(const char *program, struct error *err)
{
    struct process_result result;
    if (run_version(program, NULL, &result, err) < 0)
        return error_prefix(err, "%s no longer starts", program);
    int rc = 0;
    if (!has_succeeded(&result)) {
        char said[COMPLAINT_BYTES_MAX];
        text_clean(said, sizeof(said), buf_text(&result.errors), result.errors.length);
        rc = error_set(err, "%s no longer starts: it %s%s%s", program,
                       process_ending_text(result.ending, result.code).text, *said ? ": " : "",
                       said);
    }
    process_result_fini(&result);
    return rc;
}

/* The loader prints "NAME => PATH (0xADDRESS)" or "PATH (0xADDRESS)", as ldd shows. */
static void add_libraries(json_t *paths, char *listing)
{
    for (char *line; (line = strsep(&listing, "\n"));) {
        char *arrow = strstr(line, " => "), *end = strstr(line, " (0x");
        char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t");
        if (end && strchr(path, '/'))
            json_array_append_new(paths, json_stringn_nocheck(path, (size_t)(end - path)));
    }
}

/* The files that decide whether the program starts, or NULL if they cannot be told. */
static json_t *list_files(const char *program)
{
    struct error ignored;
    struct process_result result;
    if (run_version(program, "LD_TRACE_LOADED_OBJECTS=1", &result, &ignored) < 0)
        return NULL;
    json_t *paths = NULL;
    if (has_succeeded(&result) && strstr(buf_text(&result.output), OUR_LIBRARY)) {
        paths = json_pack("[sss]", program, "/etc/ld.so.cache", "/etc/ld.so.preload");
        add_libraries(paths, result.output.data);
    }
    process_result_fini(&result);
    return paths;
}

/* Returns NULL if a file has changed within this second. The list may then be out of date, and a
 * further change might leave the same stamp. */
static json_t *stamp_files(const char *program)
{
    time_t began = time(NULL);
    json_t *paths = list_files(program), *stamps = paths ? json_object() : NULL;
    for (size_t i = 0; stamps && i < json_array_size(paths); i++) {
        if (stamps_add(stamps, json_string_value(json_array_get(paths, i))) >= began)
            json_set_ref(&stamps, NULL);
    }
    json_decref(paths);
    return stamps;
}

/* access() also sees a folder that has been closed, or mounted noexec. */
static int check_program(const char *program, json_t *started, struct error *err)
{
    json_t *stamps = json_object_get(started, program);
    if (stamps && stamps_are_current(stamps) && access(program, X_OK) == 0)
        return 0;
    json_object_del(started, program);
    stamps = stamp_files(program);
    int rc = check_start(program, err);
    if (rc == 0 && stamps)
        json_object_set(started, program, stamps);
    json_decref(stamps);
    return rc;
}

int installed_programs_check(const struct installed_programs *programs, json_t *started,
                             struct error *err)
{
    char *full = xasprintf("%s" FULL_WORKER_SUFFIX, programs->worker);
    bool sound = (!programs->agent || check_program(programs->agent, started, err) == 0) &&
                 check_program(programs->worker, started, err) == 0 &&
                 check_program(full, started, err) == 0;
    free(full);
    return sound ? 0 : -1;
}
