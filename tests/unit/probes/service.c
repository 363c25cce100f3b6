/* The service probe and fixer, on real processes. The service watches /conf. */
#include "probes/service/probe.h"

#include "probes/service/fix.h"
#include "scratch.h"

/* Each daemon ends by itself once its folder is gone. */
#define DAEMON \
    "sh -c 'echo $$ >pid; while [ -d \"$0\" ]; do sleep 0.1; done' \"$PWD\" >/dev/null 2>&1"
#define STOP "kill $(cat pid 2>/dev/null) 2>/dev/null || true; rm -f pid; "
#define RESTART STOP "setsid " DAEMON " & until [ -s pid ]; do sleep 0.01; done; "
#define LATER "sleep 0.03; " /* Into another clock tick. */
#define RECORD " state/services/*/record.json"

#define UNCHANGED "{\"running\":true,\"ready\":true,\"changed\":[]}"
#define CHANGED "{\"running\":true,\"ready\":true,\"changed\":[\"/conf\"]}"

static char seen[2048];

static struct probe_context enter(int64_t patience_ms)
{
    static char state[128];
    struct error err;
    snprintf(state, sizeof(state), "%s/state", scratch);
    struct probe_context context = {.subcloud = "site", .host = "node", .state = state};
    context.deadline_ms = clock_mono_ms() + patience_ms;
    assert_int_equal(root_init(&context.root, scratch, &err), 0);
    return context;
}

static json_t *with_script(json_t *input, const char *key, const char *script)
{
    json_put(input, key, json_pack("[sss]", "sh", "-c", script));
    return input;
}

static json_t *service(void)
{
    return with_script(json_pack("{s[s]}", "watch", "/conf"), "pid", "cat pid");
}

/* The facts as JSON, or the error. Takes over `input`. */
static const char *look_at(json_t *input)
{
    struct error err;
    struct probe_context context = enter(PATIENCE_MS);
    json_t *facts = service_look(&context, input, &err);
    struct buf text = {0};
    json_write(&text, facts);
    snprintf(seen, sizeof(seen), "%s", facts ? text.data : err.text);
    buf_fini(&text);
    json_decref(facts);
    json_decref(input);
    root_fini(&context.root);
    return seen;
}

static const char *after(const char *script)
{
    shell(script);
    return look_at(service());
}

/* "done", or the error. Takes over `input`. */
static const char *restart(json_t *input, const char *script, int64_t patience_ms)
{
    struct error err;
    struct fix_context context = {.host = enter(patience_ms)};
    int rc = service_fix(&context, with_script(input, "restart", script), &err);
    assert_true(rc == 0 || err.kind == ERROR_FAILED);
    snprintf(seen, sizeof(seen), "%s", rc == 0 ? "done" : err.text);
    buf_fini(&context.output);
    json_decref(input);
    root_fini(&context.host.root);
    return seen;
}

static void knows_each_way_of_being_stopped(NO_STATE)
{
    assert_contains(after("true"), "names no process");
    assert_contains(after(": >pid"), "names no process");
    assert_contains(after("echo 0 >pid"), "names no process");
    assert_contains(after("echo $$ >pid"), "its process has ended");

    struct process zombie;
    struct error err;
    const struct process_spec spec = {
        .argv = (const char *const[]){"sh", "-c", "echo $$ >pid", NULL}, .folder = scratch};
    shell("rm pid");
    assert_int_equal(process_start(&spec, (const int[]){-1, -1, -1}, 3, &zombie, &err), 0);
    wait_until(written_pid() && has_died(zombie.pid));
    assert_contains(after("test -d /proc/$(cat pid)"), "its process has ended");
    process_reap(&zombie, true);
}

static void refuses_what_it_cannot_judge(NO_STATE)
{
    assert_contains(after("printf '1\\n2\\n' >pid"), "several numbers");
    assert_contains(after("echo -1 >pid"), "other than a process number");
    assert_contains(look_at(with_script(service(), "pid", "exit 2")), "exited with 2");
    assert_contains(after("rm pid; mkfifo conf; " RESTART), "/conf is not a regular file");
    assert_contains(after("rm -r conf state; touch state"), "state");
}

static void only_content_counts_once_a_process_is_known(NO_STATE)
{
    assert_string_equal(after("echo a >conf; " RESTART), UNCHANGED);
    assert_string_equal(after(LATER "echo a >new; mv new conf; chmod 600 conf"), UNCHANGED);
    assert_string_equal(after("echo b >conf; touch -d 2001-01-01 conf"), CHANGED);
    assert_string_equal(after("rm conf"), CHANGED);
    assert_string_equal(after("echo a >conf"), UNCHANGED);
    assert_string_equal(after("echo b >conf; " RESTART), UNCHANGED);
    assert_string_equal(after("echo a >conf"), CHANGED);
}

static void judges_a_new_process_by_time_stamps_and_earlier_sightings(NO_STATE)
{
    assert_string_equal(after("echo a >conf; " RESTART LATER "echo a >conf"), CHANGED);
    assert_string_equal(after(RESTART LATER "echo a >conf"), UNCHANGED);
    assert_string_equal(after(RESTART LATER "echo b >conf; touch -d 2001-01-01 conf"), CHANGED);
    assert_string_equal(after(RESTART LATER "echo a >conf"), CHANGED);
    assert_string_equal(after("echo c >old; " RESTART LATER "ln -sf old conf"), CHANGED);
    assert_string_equal(after(RESTART LATER "rm conf"), CHANGED);
    assert_string_equal(after(RESTART LATER "touch neighbour"), UNCHANGED);
    assert_string_equal(after("touch conf"), CHANGED);
}

static void survives_a_reboot_a_stepped_clock_and_a_damaged_record(NO_STATE)
{
    assert_string_equal(after("echo a >conf; " RESTART LATER "echo b >conf"), CHANGED);
    assert_string_equal(after("sed -i 's/\"boot\":\"/&earlier/'" RECORD), UNCHANGED);
    assert_string_equal(after("echo '{\"seen' | tee" RECORD), CHANGED);

    /* As if the wall clock had been set back by decades since the last look. */
#define STEP "sed -i 's/\"clock_ms\":/&1/'" RECORD "; "
    assert_string_equal(after(STEP RESTART LATER "echo c >conf"), CHANGED);
    /* And as if it had been set forward. */
#define LEAP "sed -i 's/\"clock_ms\":./\"clock_ms\":-1/'" RECORD "; "
    assert_string_equal(after(LEAP "echo d >conf; " RESTART), UNCHANGED);
}

static void any_failure_of_ready_means_not_ready(NO_STATE)
{
    shell(RESTART);
    assert_string_equal(look_at(with_script(service(), "ready", "true")), UNCHANGED);
    assert_contains(look_at(with_script(service(), "ready", "exit 7")), "\"ready\":false");
    assert_contains(seen, "the ready command exited with 7");
}

static void a_restart_ends_when_the_new_process_is_ready(NO_STATE)
{
    assert_string_equal(after(RESTART LATER "echo a >conf"), CHANGED);
    long old = written_pid();
    json_t *input = with_script(service(), "ready", "echo >>asked; test $(wc -l <asked) = 3");
    assert_string_equal(restart(input, RESTART, PATIENCE_MS), "done");
    assert_int_equal(shell("wc -l <asked"), 3);
    assert_true(written_pid() != old && !has_died(written_pid()));
    assert_string_equal(after("true"), UNCHANGED);
}

static void a_restart_that_fails_says_how(NO_STATE)
{
    const int64_t brief_ms = 3 * SECOND_MS;
    assert_contains(restart(service(), "exit 3", PATIENCE_MS), "restart command exited with 3");
    assert_contains(restart(service(), "true", brief_ms), "did not start");
    assert_contains(restart(service(), "echo $$ >pid", PATIENCE_MS), "started and then died");
    shell("rm pid");
    assert_contains(restart(with_script(service(), "ready", "false"), RESTART, brief_ms),
                    "did not become ready: the ready command exited with 1");
    assert_contains(restart(service(), "true", brief_ms), "the old process still runs");
}

static const char *unit_after(const char *script)
{
    shell(script);
    return look_at(json_pack("{ss}", "unit", "web@1"));
}

static void asks_only_a_stand_in_for_systemctl_under_a_root(NO_STATE)
{
    assert_contains(unit_after("mkdir -p usr/bin; cp /bin/true usr/bin/systemctl"),
                    "must not reach the machine's systemd");
    assert_contains(unit_after("printf '#!/bin/sh\\necho $* >asked; cat unit' >usr/bin/systemctl"),
                    "systemctl failed: cat: unit");
    shell("grep -q -e '^show .* -- web@1$' asked");
    assert_contains(look_at(json_pack("{ss}", "unit", "web*")), "not the name of a systemd unit");

    assert_contains(unit_after("printf 'ActiveState=failed\\nSubState=failed\\n' >unit"),
                    "\"running\":false,\"detail\":\"the unit is failed (failed)");
    assert_contains(unit_after("printf 'LoadState=not-found\\nActiveState=inactive' >unit"),
                    "the unit is not-found");
    assert_contains(
        unit_after(RESTART "printf 'MainPID=%s\\nActiveState=activating' $(cat pid) >unit"),
        "\"running\":true,\"ready\":false");
    assert_string_equal(unit_after("sed -i s/activating/active/ unit"), UNCHANGED);
    assert_string_equal(unit_after("printf 'MainPID=0\\nActiveState=active' >unit"), UNCHANGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(knows_each_way_of_being_stopped),
        scratch_test(refuses_what_it_cannot_judge),
        scratch_test(only_content_counts_once_a_process_is_known),
        scratch_test(judges_a_new_process_by_time_stamps_and_earlier_sightings),
        scratch_test(survives_a_reboot_a_stepped_clock_and_a_damaged_record),
        scratch_test(any_failure_of_ready_means_not_ready),
        scratch_test(a_restart_ends_when_the_new_process_is_ready),
        scratch_test(a_restart_that_fails_says_how),
        scratch_test(asks_only_a_stand_in_for_systemctl_under_a_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
