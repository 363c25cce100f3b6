#include "sys/process_run.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scratch.h"

#define START_SLEEPER "sleep 300 & echo $! > pid; "

struct options {
    int64_t timeout_ms;
    bool as_log;
    bool may_outlive_us;
};

static struct process_result result;

static void run(const char *script, struct options options)
{
    const struct process_spec spec = {
        .argv = (const char *const[]){"sh", "-c", script, NULL},
        .folder = scratch,
        .variables = (const char *const[]){"GIVEN=yes", NULL},
        .may_outlive_us = options.may_outlive_us,
    };
    const struct process_limits limits = {
        .deadline_ms = clock_mono_ms() + (options.timeout_ms ? options.timeout_ms : PATIENCE_MS),
        .output_bytes_max = 100,
        .as_log = options.as_log,
    };
    struct error err;
    process_result_fini(&result);
    assert_int_equal(process_run(&spec, &limits, &result, &err), 0);
}

static void reports_output_and_ending(NO_STATE)
{
    run("cat; echo out; seq 9999 >&2; exit 3", (struct options){0});
    assert_string_equal(process_ending_text(result.ending, result.code).text, "exited with 3");
    assert_string_equal(buf_text(&result.output), "out\n");
    assert_int_equal(result.errors.length, PROCESS_ERRORS_BYTES_MAX);
    assert_contains(buf_text(&result.errors), "\n9999\n");
}

static void starts_clean(NO_STATE)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    signal(SIGTERM, SIG_IGN);
    setenv("MUSTER_JOIN", "secret", 1);
    int leaky = fcntl(STDERR_FILENO, F_DUPFD, 77);
    assert_int_equal(leaky, 77);

    run("echo $GIVEN $MUSTER_JOIN; ls /dev/fd/77; kill 0", (struct options){0});
    assert_string_equal(buf_text(&result.output), "yes\n");
    assert_int_equal(result.ending, PROCESS_SIGNALLED);
    assert_int_equal(result.code, SIGTERM);

    close(leaky);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &term, NULL);
}

static void bounds_output(NO_STATE)
{
    run("yes", (struct options){0});
    assert_int_equal(result.ending, PROCESS_OVERFLOWED);

    run("seq 99999; echo last >&2", (struct options){.as_log = true});
    assert_int_equal(result.ending, PROCESS_EXITED);
    assert_int_equal(result.output.length, 100);
    assert_contains(buf_text(&result.output), "99999\nlast\n");
}

static void kills_the_group_at_the_deadline(NO_STATE)
{
    /* On a busy machine the deadline can come before the script has begun. */
    for (int64_t timeout_ms = 100; !written_pid(); timeout_ms *= 2)
        run("trap '' TERM; " START_SLEEPER "wait",
            (struct options){.timeout_ms = timeout_ms, .may_outlive_us = true});
    assert_int_equal(result.ending, PROCESS_TIMED_OUT);
    wait_until(has_died(written_pid()));
}

static void ends_with_its_leader(NO_STATE)
{
    run(START_SLEEPER "echo done", (struct options){0});
    assert_int_equal(result.ending, PROCESS_EXITED);
    assert_string_equal(buf_text(&result.output), "done\n");
    wait_until(has_died(written_pid()));
}

static void lets_a_daemon_live_and_write(NO_STATE)
{
    run("mkfifo go; (timeout 300 cat go; seq 99999 && echo $$ > pid) &",
        (struct options){.as_log = true, .may_outlive_us = true});
    assert_int_equal(result.ending, PROCESS_EXITED);
    shell("echo > go");
    wait_until(written_pid());
}

static void takes_the_group_along_when_we_are_killed(NO_STATE)
{
    pid_t parent = fork();
    if (parent == 0) {
        run("echo; " START_SLEEPER "wait", (struct options){0});
        _exit(0);
    }
    wait_until(written_pid());
    assert_false(has_died(written_pid()));
    kill(parent, SIGKILL);
    waitpid(parent, NULL, 0);
    wait_until(has_died(written_pid()));
}

static void does_not_name_a_missing_program(NO_STATE)
{
    const struct process_spec spec = {.argv = (const char *const[]){"/no/such/secret", NULL}};
    struct process_result none;
    struct error err;
    assert_int_equal(process_run(&spec, &(struct process_limits){0}, &none, &err), -1);
    assert_string_equal(err.text, "cannot start the program: No such file or directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(reports_output_and_ending),
        scratch_test(starts_clean),
        scratch_test(bounds_output),
        scratch_test(kills_the_group_at_the_deadline),
        scratch_test(ends_with_its_leader),
        scratch_test(lets_a_daemon_live_and_write),
        scratch_test(takes_the_group_along_when_we_are_killed),
        scratch_test(does_not_name_a_missing_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
