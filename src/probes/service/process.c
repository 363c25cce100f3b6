#include "probes/service/process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/duration.h"
#include "sys/file.h"

/* /proc/PID/stat is one line of some fifty numbers, which is well within this. */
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
