/* The prober with the real worker. */
#include "agent/prober.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scratch.h"

#define HANG "sleep 300 & echo $! > pid; wait"
#define HANGING_COMMANDS 100 /* More than their share of workers. */

static struct prober_config config;
static struct prober *prober;
static json_t *answers; /* By check: the facts as JSON, or "class: error". */
static json_t *changes; /* By check: how many. */

static void on_answered(void *context, const struct probe_answer *answer)
{
    (void)context;
    struct buf text = {0};
    if (answer->facts)
        json_write(&text, answer->facts);
    else
        buf_printf(&text, "%s: %s", answer->error_class, answer->error);
    assert_null(json_object_get(answers, answer->check));
    json_put_text(answers, answer->check, buf_text(&text));
    buf_fini(&text);
}

static void on_changed(void *context, const char *check)
{
    (void)context;
    json_put_int(changes, check, json_get_int(changes, check, 0) + 1);
}

static void restart(const char *worker, bool read_only)
{
    struct error err;
    prober_free(prober);
    config.worker = worker;
    config.read_only = read_only;
    prober = prober_new(&config, &err);
    assert_non_null(prober);
}

static int set_up(void **state)
{
    int rc = scratch_make(state);
    config = (struct prober_config){.loop = event_base_new(),
                                    .root = scratch,
                                    .subcloud = "site",
                                    .host = "node",
                                    .answered = on_answered,
                                    .changed = on_changed};
    answers = json_object();
    changes = json_object();
    prober = NULL;
    restart(WORKER_PATH, false);
    return rc;
}

static int tear_down(void **state)
{
    prober_free(prober);
    event_base_free(config.loop);
    json_decref(answers);
    json_decref(changes);
    return scratch_remove(state);
}

#define run_until(condition) wait_until((event_base_loop(config.loop, EVLOOP_NONBLOCK), condition))

/* Takes over `input`. */
static void ask(const char *check, const char *kind, json_t *input, int64_t timeout_ms)
{
    json_object_del(answers, check);
    json_object_del(changes, check);
    prober_run(prober, &(struct probe_request){1, check, kind, input, timeout_ms});
    json_decref(input);
}

static void ask_command(const char *check, const char *script, int64_t timeout_ms)
{
    ask(check, "command", json_pack("{s[sss]}", "run", "sh", "-c", script), timeout_ms);
}

static const char *answer_to(const char *check)
{
    run_until(json_object_get(answers, check));
    return json_get_text(answers, check);
}

/* The check is named after its path. */
static const char *look_at(const char *path)
{
    ask(path, "file", json_pack("{ss}", "path", path), PATIENCE_MS);
    return answer_to(path);
}

static void names_the_class_of_each_failure(NO_STATE)
{
    ask("new", "hologram", NULL, PATIENCE_MS);
    assert_contains(answer_to("new"), "unsupported: ");
    ask_command("slow", HANG, 300);
    assert_contains(answer_to("slow"), "timeout: ");

    restart(WORKER_PATH, true);
    ask_command("touch", "touch touched", PATIENCE_MS);
    assert_contains(answer_to("touch"), "refused: ");
    shell("test ! -e touched");
    assert_contains(look_at("/f"), "missing");

    restart("/no/worker", false);
    assert_contains(look_at("/f"), "failed: the agent's worker, /no/worker: cannot start");
}

static void survives_a_killed_worker(NO_STATE)
{
    ask_command("c", "echo $PPID > worker; " HANG, PATIENCE_MS);
    run_until(written_pid());
    kill((pid_t)shell("cat worker"), SIGKILL);
    assert_contains(answer_to("c"), "failed: the agent's worker was killed by signal 9");
    wait_until(has_died(written_pid()));

    ask_command("c", "head -c 65536 /dev/zero | tr '\\0' '\\1'", PATIENCE_MS);
    assert_true(strlen(answer_to("c")) > 6 * 65536);
}

static void enforces_the_deadline_on_a_stuck_worker(NO_STATE)
{
    shell("printf '#!/bin/sh\\nexec sleep 300\\n' > stuck; chmod +x stuck");
    char *worker = xasprintf("%s/stuck", scratch);
    restart(worker, false);
    ask_command("c", "true", 200);
    assert_contains(answer_to("c"), "timeout: the probe did not");
    free(worker);
}

static void a_new_request_replaces_the_old(NO_STATE)
{
    ask_command("c", HANG, PATIENCE_MS);
    run_until(written_pid());
    ask_command("c", "echo second", PATIENCE_MS);
    assert_contains(answer_to("c"), "second");
    wait_until(has_died(written_pid()));
}

static void hanging_commands_leave_room_for_files(NO_STATE)
{
    for (size_t i = 0; i < HANGING_COMMANDS; i++)
        ask_command(count_text(i).text, "exec sleep 300", HOUR_MS);
    assert_contains(look_at("/f"), "missing");
    assert_int_equal(json_object_size(answers), 1);

    prober_forget_all(prober);
    ask_command("c", "echo room", PATIENCE_MS);
    assert_contains(answer_to("c"), "room");
}

static void leaves_nothing_behind_when_killed(NO_STATE)
{
    pid_t agent = fork();
    if (agent == 0) {
        event_reinit(config.loop);
        ask_command("c", HANG, HOUR_MS);
        answer_to("c");
        _exit(0);
    }
    wait_until(written_pid());
    kill(agent, SIGKILL);
    waitpid(agent, NULL, 0);
    wait_until(has_died(written_pid()));
}

static void notices_every_kind_of_change(NO_STATE)
{
    static const char *const steps[] = {
        "mkdir -p a/b; echo 1 > a/b/f",
        "echo 2 >> a/b/f",
        "chmod 600 a/b/f",
        "echo 3 > new; mv new a/b/f",
        "ln a/b/f hard",
        "echo 4 > hard",
        "rm a/b/f",
        "mkdir t; ln -s /t/one a/b/f",
        "echo 5 > t/two; ln -s two t/one",
        "echo 6 > t/two",
        "ln -sfn three t/one",
        "mv a elsewhere",
    };
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        prober_forget(prober, "/a/b/f"); /* So that an earlier step cannot pass for this one. */
        look_at("/a/b/f");
        shell(steps[i]);
        run_until(json_object_get(changes, "/a/b/f"));
    }
}

static void tells_only_the_checks_concerned(NO_STATE)
{
    shell("touch quiet forgotten busy");
    look_at("/quiet");
    look_at("/forgotten");
    look_at("/busy");
    prober_forget(prober, "/forgotten");

    int64_t start_ms = clock_mono_ms();
    run_until((shell("cat quiet; echo | tee forgotten other busy"),
               json_get_int(changes, "/busy", 0) >= 4));
    assert_int_equal(json_object_size(changes), 1);
    assert_true(clock_mono_ms() - start_ms >= SECOND_MS); /* The fourth has to wait its turn. */
}

static void watches_package_databases_without_stirring_them(NO_STATE)
{
    shell("rpm --dbpath $PWD/var/lib/rpm --initdb");
    ask("p", "package", json_pack("{ss}", "name", "p"), PATIENCE_MS);
    assert_contains(answer_to("p"), "rpm");

    /* Had the query counted as a change, it would have been told before this one. */
    look_at("/later");
    shell("touch later");
    run_until(json_object_get(changes, "/later"));
    assert_null(json_object_get(changes, "p"));

    shell("mkdir var/lib/dpkg; touch var/lib/dpkg/status");
    run_until(json_object_get(changes, "p"));
}

static void an_overflow_tells_every_check(NO_STATE)
{
    look_at("/quiet");
    shell("seq 0 $(($(cat /proc/sys/fs/inotify/max_queued_events) / 2)) > names");
    shell("xargs touch < names; xargs chmod 600 < names");
    run_until(json_object_get(changes, "/quiet"));
}

#define prober_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        prober_test(names_the_class_of_each_failure),
        prober_test(survives_a_killed_worker),
        prober_test(enforces_the_deadline_on_a_stuck_worker),
        prober_test(a_new_request_replaces_the_old),
        prober_test(hanging_commands_leave_room_for_files),
        prober_test(leaves_nothing_behind_when_killed),
        prober_test(notices_every_kind_of_change),
        prober_test(tells_only_the_checks_concerned),
        prober_test(watches_package_databases_without_stirring_them),
        prober_test(an_overflow_tells_every_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
