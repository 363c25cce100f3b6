/* A folder for one test, and a shell to arrange it with. For tests that link sys. */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "sys/clock.h"
#include "sys/file.h"
#include "sys/process_run.h"
#include "unit.h"

#define PATIENCE_MS (90 * SECOND_MS)

#define wait_until(condition)                                                 \
    for (int64_t give_up_ms = clock_mono_ms() + PATIENCE_MS; !(condition);) { \
        assert_true(clock_mono_ms() < give_up_ms);                            \
        poll(NULL, 0, 5);                                                     \
    }

static char scratch[64];

/* Run a script in the folder. It must succeed; the number that it prints is returned. */
static inline long shell(const char *script)
{
    struct process_spec spec = {.argv = (const char *const[]){"sh", "-ec", script, NULL},
                                .folder = scratch};
    struct process_limits limits = {clock_mono_ms() + PATIENCE_MS, 4096, .as_log = true};
    struct process_result result;
    struct error err;
    assert_int_equal(process_run(&spec, &limits, &result, &err), 0);
    if (result.ending != PROCESS_EXITED || result.code != 0)
        fail_msg("%s: %s", script, buf_text(&result.output));
    long number = strtol(buf_text(&result.output), NULL, 10);
    process_result_fini(&result);
    return number;
}

static inline int scratch_make(NO_STATE)
{
    snprintf(scratch, sizeof(scratch), "/tmp/muster-unit-XXXXXX");
    return mkdtemp(scratch) ? 0 : -1;
}

static inline int scratch_remove(NO_STATE)
{
    shell("rm -rf \"$PWD\"");
    return 0;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)

/* The process number that a command has written to the file "pid", or 0. */
static inline long written_pid(void)
{
    return shell("cat pid 2>/dev/null || true");
}

/* A zombie counts: not every container has an init that reaps. */
static inline bool has_died(long pid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%ld/stat", pid);
    struct buf status = {0};
    struct error err;
    bool dead = file_read(path, 4096, &status, &err) < 0 || strstr(buf_text(&status), ") Z ");
    buf_fini(&status);
    return dead;
}
#endif
