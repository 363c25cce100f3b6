/* The prober with the real worker. */
#include "agent/prober.h"

#include <signal.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scratch.h"

#define HANG "sleep 300 & echo $! > pid; wait"
#define HANGING_COMMANDS 100 /* More than their share of workers. */
#define MANY 300

/* On a busy machine a batch may be cut for no fault of its probes, even twice. */
#define FEW_WORKERS 30

static struct prober_config config;
static struct prober *prober;
static json_t *answers; /* By check: the facts as JSON, or "class: error". */
static json_t *watched; /* By check: a flag. */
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
    json_put_flag(watched, answer->check, answer->watched);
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
                                    .state = "/nonexistent",
                                    .subcloud = "site",
                                    .host = "node",
                                    .answered = on_answered,
                                    .changed = on_changed};
    answers = json_object();
    watched = json_object();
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
    json_decref(watched);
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
static void ask_file(const char *path)
{
    ask(path, "file", json_pack("{ss}", "path", path), PATIENCE_MS);
}

static void ask_package(const char *name)
{
    ask(name, "package", json_pack("{ss}", "name", name), PATIENCE_MS);
}

static const char *look_at(const char *path)
{
    ask_file(path);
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

/* From now on the worker is this script, and each that starts adds its id to the file "workers". */
static void use_worker(const char *script)
{
    static char path[sizeof(scratch) + sizeof("/worker")];
    snprintf(path, sizeof(path), "%s/worker", scratch);
    char *text = xasprintf("#!/bin/sh\ncd %s\necho $$ >> workers\n%s\n", scratch, script);
    assert_int_equal(file_replace(path, text, strlen(text), 0755, &(struct error){0}), 0);
    free(text);
    restart(path, false);
}

static void count_workers(void)
{
    use_worker("exec " WORKER_PATH " \"$@\"");
}

static long workers_started(void)
{
    return shell("wc -l < workers");
}

/* Returns a descriptor for readings_since(). */
static int count_readings(const char *name)
{
    char *path = xasprintf("%s/%s", scratch, name);
    int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    assert_true(inotify_add_watch(inotify, path, IN_ACCESS | IN_CLOSE_NOWRITE) >= 0);
    free(path);
    return inotify;
}

/* The kernel folds a run of reads into one event, and a close ends that run. */
static long readings_since(int inotify)
{
    long count = 0;
    for (struct inotify_event event; read(inotify, &event, sizeof(event)) > 0;)
        count += event.mask == IN_ACCESS;
    close(inotify);
    return count;
}

/* The files of these are named by numbers, and each holds its own name. */
static void ask_files(size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        ask_file(count_text(i).text);
}

static void make_files(void)
{
    shell("mkdir etc; echo \"keeper:x:$(id -u):0::/:\" > etc/passwd;"
          "echo \"crew:x:$(id -g):\" > etc/group; truncate -s 4G huge;"
          "for i in $(seq 0 299); do printf $i > $i; done");
}

static void expect_files(size_t from, size_t to)
{
    for (size_t i = from; i < to; i++) {
        const struct phrase name = count_text(i);
        assert_contains(answer_to(name.text), digest_of(name.text, strlen(name.text)).hex);
    }
}

static void files_share_a_worker_and_their_look_ups(NO_STATE)
{
    make_files();
    count_workers();
    int readings = count_readings("etc/passwd");
    for (size_t i = 0; i < MANY; i++) { /* As after a connect, one a turn. */
        ask_files(i, i + 1);
        event_base_loop(config.loop, EVLOOP_NONBLOCK);
    }
    expect_files(0, MANY);
    assert_in_range(workers_started(), 1, FEW_WORKERS);
    assert_in_range(readings_since(readings), 1, 2 * workers_started());
}

static void a_later_round_sees_all_and_keeps_watching(NO_STATE)
{
    make_files();
    ask_files(0, 3);
    expect_files(0, 3);
    shell("touch -r 1 then; printf 7 > 1; touch -r then 1; cp 2 new; mv new 2;"
          "sed -i s/keeper/warden/ etc/passwd");
    ask_files(0, 3);
    assert_contains(answer_to("0"), "warden");
    assert_contains(answer_to("1"), digest_of("7", 1).hex);
    expect_files(2, 3);

    ask_files(0, 3); /* By now no signal of those changes is left. */
    answer_to("2");
    shell("echo >> 0; echo >> 2");
    run_until(json_object_get(changes, "0") && json_object_get(changes, "2"));
    assert_null(json_object_get(changes, "1"));
    shell("echo >> etc/group");
    run_until(json_object_get(changes, "1"));
}

static void a_slow_probe_holds_up_no_other(NO_STATE)
{
    make_files();
    count_workers();
    ask_files(0, MANY / 2);
    ask_file("huge");
    ask_files(MANY / 2, MANY);
    expect_files(0, MANY);
    assert_null(json_object_get(answers, "huge"));
    assert_in_range(workers_started(), 2, FEW_WORKERS);
}

static void a_short_timeout_is_not_spent_behind_a_slow_probe(NO_STATE)
{
    make_files();
    ask_file("huge");
    event_base_loop(config.loop, EVLOOP_ONCE); /* This starts its worker. */
    ask("hasty", "file", json_pack("{ss}", "path", "/1"), 100);
    assert_null(strstr(answer_to("hasty"), "did not start"));
}

static void a_crash_is_blamed_on_its_probe_alone(NO_STATE)
{
    make_files();
    count_workers();
    ask_files(0, 10);
    ask_file("huge");
    ask_files(10, 20);
    run_until((shell("for id in $(cat workers); do"
                     "  if ls -l /proc/$id/fd 2>&1 | grep -q \"$PWD/huge\"; then"
                     "    kill -KILL $id || true; fi; done"),
               json_object_get(answers, "huge")));
    assert_contains(answer_to("huge"), "failed: the agent's worker was killed by signal 9");
    expect_files(0, 20);
}

static void dropping_one_request_spares_the_rest_of_its_batch(NO_STATE)
{
    make_files();
    count_workers();
    ask_file("huge");
    ask_files(0, 10);
    event_base_loop(config.loop, EVLOOP_ONCE); /* This starts their worker. */
    prober_forget(prober, "huge");
    prober_forget(prober, "0");
    ask("1", "file", json_pack("{ss}", "path", "/none"), PATIENCE_MS);
    assert_contains(answer_to("1"), "missing");
    expect_files(2, 10);
    run_until(has_died(shell("head -1 workers")));
    assert_int_equal(json_object_size(answers), 9);
}

static void a_worker_of_an_earlier_release_answers_them_one_by_one(NO_STATE)
{
    use_worker("echo '{\"marks\":[]}' >&3; read go <&3; echo '{\"facts\":{\"old\":true}}' >&3");
    ask_files(0, 5);
    run_until(json_object_size(answers) == 5);
    for (size_t i = 0; i < 5; i++)
        assert_string_equal(answer_to(count_text(i).text), "{\"old\":true}");
    assert_false(json_get_flag(watched, "0"));
}

static void sysctls_share_one_reading(NO_STATE)
{
    shell(
        "mkdir -p proc/sys etc/sysctl.d; printf 'a.one = 1\\na.two = 2\\n' > etc/sysctl.d/a.conf");
    count_workers();
    int readings = count_readings("etc/sysctl.d/a.conf");
    ask("one", "sysctl", json_pack("{ss}", "name", "a.one"), PATIENCE_MS);
    ask("two", "sysctl", json_pack("{ss}", "name", "a.two"), PATIENCE_MS);
    assert_contains(answer_to("one"), "\"value\":\"1\"");
    assert_contains(answer_to("two"), "\"value\":\"2\"");
    assert_in_range(readings_since(readings), 1, workers_started());
    shell("touch etc/sysctl.d/b.conf");
    run_until(json_object_size(changes) == 2);
}

static void make_dpkg_database(void)
{
    shell("mkdir -p var/lib/dpkg/updates; cd var/lib/dpkg; touch lock; for i in $(seq 0 299); do"
          "  printf 'Package: %s\\nStatus: install ok installed\\nVersion: 1.%s-1\\n\\n' $i $i;"
          "done > status");
}

static void packages_share_one_reading(NO_STATE)
{
    make_dpkg_database();
    count_workers();
    for (long round = 1; round <= 2; round++) {
        int readings = count_readings("var/lib/dpkg/status");
        for (size_t i = 0; i < MANY; i++)
            ask_package(count_text(i).text);
        for (size_t i = 0; i < MANY; i++) {
            char *version = xasprintf("\"%ld.%zu-1\"", round, i);
            assert_contains(answer_to(count_text(i).text), version);
            free(version);
        }
        assert_int_equal(readings_since(readings), 1);
        assert_int_equal(workers_started(), round);
        shell("sed -i 's/Version: 1/Version: 2/' var/lib/dpkg/status");
        run_until(json_object_size(changes) == MANY);
    }
}

static void rpm_is_asked_once_and_a_bad_name_fails_alone(NO_STATE)
{
    shell("printf 'Name: tool\\nVersion: 1.5\\nRelease: 3\\nSummary: s\\nLicense: l\\n"
          "BuildArch: noarch\\n%%description\\n%%files\\n' > spec;"
          "rpmbuild --quiet --define \"_topdir $PWD\" --dbpath $PWD/build-db -bb spec;"
          "rpm --dbpath $PWD/var/lib/rpm --install --justdb --nodeps RPMS/*/*.rpm; mkdir bin;"
          "printf '#!/bin/sh\\necho >> queries\\nexec %s \"$@\"' $(command -v rpm) > bin/rpm;"
          "chmod +x bin/rpm");
    use_worker("PATH=$PWD/bin:$PATH exec " WORKER_PATH " \"$@\"");
    ask_package("other");
    ask_package("tool");
    ask_package("tool-1.6");
    ask_package("tool-1.5-3.noarch");
    assert_contains(answer_to("other"), "\"installed\":[]");
    assert_contains(answer_to("tool"), "[{\"version\":\"1.5-3\",\"arch\":\"noarch\"}]");
    assert_contains(answer_to("tool-1.6"), "\"installed\":[]");
    assert_contains(answer_to("tool-1.5-3.noarch"), "1.5-3");
    assert_int_equal(shell("wc -l < queries"), 1);
    assert_false(json_get_flag(watched, "tool"));

    ask_package("file.rpm"); /* rpm tries to open this. */
    ask_package("tool");
    assert_contains(answer_to("file.rpm"), "failed: ");
    assert_contains(answer_to("tool"), "1.5-3");
}

static bool is_watched(const char *kind, const char *key, const char *value)
{
    ask("it", kind, json_pack("{ss}", key, value), PATIENCE_MS);
    assert_int_equal(answer_to("it")[0], '{');
    return json_get_flag(watched, "it");
}

static void says_whether_every_change_will_be_noticed(NO_STATE)
{
    make_files();
    make_dpkg_database();
    for (int round = 0; round < 2; round++) /* With new marks, and with the same again. */
        assert_true(is_watched("file", "path", "/1"));
    assert_true(is_watched("file", "path", "/none/below"));
    assert_true(is_watched("directory", "path", "/etc"));
    assert_false(is_watched("user", "name", "keeper"));

    shell("mkdir crowd; cd crowd; mkdir $(seq 600)"); /* More than there are marks for. */
    ask("crowd", "directory", json_pack("{ss sb s{}}", "path", "/crowd", "purge", true, "names"),
        PATIENCE_MS);
    assert_contains(answer_to("crowd"), "entries");
    assert_false(json_get_flag(watched, "crowd"));

    assert_true(is_watched("package", "name", "1"));
    shell("cd var/lib/dpkg; exec 3>> lock; touch updates/0000"); /* As a dpkg that is killed. */
    run_until(json_object_get(changes, "it"));

    config.root = "/proc";
    restart(WORKER_PATH, false);
    for (int round = 0; round < 2; round++)
        assert_false(is_watched("file", "path", "/version"));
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
        prober_test(files_share_a_worker_and_their_look_ups),
        prober_test(a_later_round_sees_all_and_keeps_watching),
        prober_test(a_slow_probe_holds_up_no_other),
        prober_test(a_short_timeout_is_not_spent_behind_a_slow_probe),
        prober_test(a_crash_is_blamed_on_its_probe_alone),
        prober_test(dropping_one_request_spares_the_rest_of_its_batch),
        prober_test(a_worker_of_an_earlier_release_answers_them_one_by_one),
        prober_test(sysctls_share_one_reading),
        prober_test(packages_share_one_reading),
        prober_test(rpm_is_asked_once_and_a_bad_name_fails_alone),
        prober_test(says_whether_every_change_will_be_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
