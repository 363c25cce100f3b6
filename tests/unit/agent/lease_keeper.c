/* A step's lease, with the real fixer, worker and guard. The test plays the controller. */
#include <unistd.h>

#include "agent/fixer.h"
#include "guard/lease_file.h"
#include "scratch.h"

#define STEP "0123456789abcdef0123456789abcdef"
#define OTHER_STEP "ffffffffffffffffffffffffffffffff"
#define LONG_MS HOUR_MS
#define SHORT_MS 1
#define BOOT_ID "proc/sys/kernel/random/boot_id"

static struct fixer_config config;
static struct fixer *fixer;
static json_t *said; /* By the id of a fix or a step: the latest "word: error". */
static bool is_dialling;

static void on_answered(void *context, const struct fix_answer *answer)
{
    (void)context;
    json_put(said, answer->id,
             json_sprintf("%s%s: %s", answer->untouched ? "untouched, " : "", answer->outcome,
                          answer->error ? answer->error : ""));
}

static void on_lease_answered(void *context, const struct lease_answer *answer)
{
    (void)context;
    json_put(said, answer->step,
             json_sprintf("%s: %s", answer->state, answer->error ? answer->error : ""));
}

static void on_dial_aside(void *context, bool wanted)
{
    (void)context;
    is_dialling = wanted;
}

/* Notes, under the check's name, what had been said of the step by then. */
static void on_facts(void *context, const char *check, uint64_t request, json_t *facts)
{
    (void)context, (void)request, (void)facts;
    json_put_text(said, check, json_get_text_or(said, STEP, "nothing"));
}

static void stop(void)
{
    fixer_stop(fixer);
    pool_free(config.disk);
    fixer_free(fixer);
}

static void restart(void)
{
    struct error err;
    stop();
    json_object_clear(said);
    config.disk = pool_new(config.loop, 1, &err);
    fixer = fixer_new(&config, &err);
    assert_non_null(fixer);
}

static int set_up(void **state)
{
    int rc = scratch_make(state);
    shell("mkdir -p $(dirname " BOOT_ID "); echo first > " BOOT_ID "; touch journal");
    config =
        (struct fixer_config){.loop = event_base_new(),
                              .state = scratch,
                              .root = scratch,
                              .subcloud = "site",
                              .host = "node",
                              .worker = WORKER_PATH,
                              .answered = on_answered,
                              .lease_link = {on_lease_answered, on_dial_aside, on_facts, NULL}};
    said = json_object();
    fixer = NULL;
    restart();
    return rc;
}

/* A guard ends when its lease is gone. Its mark stays in sight through another link. */
static void end_guards(void)
{
    shell("mkdir -p gone; mv lease gone");
    char *gone = xasprintf("%s/gone", scratch);
    wait_until(!lease_file_is_guarded(gone));
    free(gone);
}

static int tear_down(void **state)
{
    stop();
    end_guards();
    event_base_free(config.loop);
    json_decref(said);
    return scratch_remove(state);
}

#define run_until(condition) wait_until((event_base_loop(config.loop, EVLOOP_NONBLOCK), condition))

static void expect(const char *id, const char *words)
{
    run_until(json_object_get(said, id) && (text_starts_with(words, "undoing") ||
                                            !text_starts_with(json_get_text(said, id), "undoing")));
    if (!text_starts_with(json_get_text(said, id), words))
        fail_msg("%s was answered \"%s\"", id, json_get_text(said, id));
    json_object_del(said, id);
}

static void expect_journal(const char *words)
{
    char *script = xasprintf("cat journal >&2; test \"$(echo $(cat journal))\" = '%s'", words);
    shell(script);
    free(script);
}

static json_t *script_new(const char *script)
{
    return json_pack("[sss]", "sh", "-c", script);
}

/* Takes over `input` and `step`. */
static void run(const char *id, const char *kind, json_t *input, json_t *step)
{
    fixer_run(fixer, &(struct fix_request){id, "check", kind, input, PATIENCE_MS, step});
    json_decref(input);
    json_decref(step);
}

static void run_leased(const char *id, const char *step, int64_t lease_ms, const char *script)
{
    run(id, "command", json_pack("{so}", "run", script_new(script)),
        json_pack(
            "{ss sI so so}", "id", step, "lease_ms", (json_int_t)lease_ms, "undo",
            script_new(
                "echo undo >> journal; while [ -e hold ]; do sleep 0.02; done; test ! -e stuck"),
            "after", script_new("echo after >> journal")));
}

static void change(int64_t lease_ms)
{
    run_leased("change", STEP, lease_ms, "echo fix >> journal");
    expect("change", "done");
}

static void send_lease(const char *step, bool keep)
{
    lease_keeper_take(fixer_lease_keeper(fixer), &(struct lease_request){step, keep});
}

static void let_dial_through(void)
{
    run_until(is_dialling);
    assert_null(json_object_get(said, STEP));
    is_dialling = false;
    lease_keeper_reached(fixer_lease_keeper(fixer));
}

static void only_a_new_connection_renews_after_a_fix_or_keeps(NO_STATE)
{
    change(LONG_MS);
    send_lease(OTHER_STEP, true);
    expect(OTHER_STEP, "unknown");
    send_lease(STEP, false);
    let_dial_through();
    expect(STEP, "renewed");
    send_lease(STEP, false);
    expect(STEP, "renewed");

    run_leased("second", STEP, LONG_MS, "true");
    expect("second", "done");
    send_lease(STEP, false);
    let_dial_through();
    expect(STEP, "renewed");

    run_leased("other", OTHER_STEP, LONG_MS, "echo wrong >> journal");
    expect("other", "not-started");
    send_lease(STEP, true);
    let_dial_through();
    expect(STEP, "kept");
    wait_until(!lease_file_is_guarded(scratch));

    restart();
    lease_keeper_report(fixer_lease_keeper(fixer));
    expect(STEP, "kept");
    expect_journal("fix");
}

static void a_lease_that_runs_out_waits_for_the_fix_and_then_wins(NO_STATE)
{
    shell("touch hold");
    run_leased("slow", STEP, SHORT_MS, "sleep 0.5; echo fix >> journal");
    expect("slow", "done");
    expect(STEP, "undoing");
    send_lease(STEP, true);
    expect(STEP, "undoing");
    shell("rm hold");
    expect(STEP, "undone");

    run_leased("late", STEP, LONG_MS, "echo wrong >> journal");
    expect("late", "not-started");
    expect(STEP, "undone");
    expect_journal("fix undo after");
}

static void facts_do_not_overtake_the_news_of_an_undo(NO_STATE)
{
    json_t *facts = json_object();
    assert_false(lease_keeper_hold_facts(fixer_lease_keeper(fixer), "conf", 1, facts));
    change(LONG_MS);
    run_until(lease_keeper_unsettled_step(fixer_lease_keeper(fixer)));

    /* The loop stands still, so the keeper hears nothing of this. */
    struct error err;
    struct lease_file lease;
    assert_int_equal(lease_file_open(&lease, scratch, &err), 0);
    lease.state = TRIAL_UNDONE;
    assert_int_equal(lease_file_save(&lease, true, &err), 0);
    lease_file_close(&lease);

    assert_true(lease_keeper_hold_facts(fixer_lease_keeper(fixer), "conf", 2, facts));
    expect("conf", "undone");
    json_decref(facts);
}

static void a_failed_undo_says_why_and_runs_no_hook(NO_STATE)
{
    shell("touch stuck");
    change(SHORT_MS);
    expect(STEP, "undo-failed: the undo command");
    expect_journal("fix undo");
}

static int64_t boots(void)
{
    struct error err;
    struct lease_file lease;
    assert_int_equal(lease_file_open(&lease, scratch, &err), 0);
    int64_t count = lease.boots;
    lease_file_close(&lease);
    return count;
}

static void a_host_that_keeps_rebooting_is_undone(NO_STATE)
{
    change(LONG_MS);
    for (int64_t boot = 1; boot <= 3; boot++) {
        expect_journal("fix");
        shell("echo again >> " BOOT_ID);
        wait_until(boots() == boot);
    }
    expect(STEP, "undone");
    expect_journal("fix undo after");
}

static void the_controllers_undo_ends_the_lease_without_the_installed_worker(NO_STATE)
{
    change(LONG_MS);
    config.worker = "/bin/false";
    restart();
    run("undo", "undo", json_pack("{ss}", "step", STEP), NULL);
    expect("undo", "done");
    send_lease(STEP, false);
    expect(STEP, "unknown");
    expect_journal("fix undo");
}

static void a_fix_that_gets_no_guard_touches_nothing_and_leaves_no_lease(NO_STATE)
{
    change(LONG_MS);
    send_lease(STEP, true);
    let_dial_through();
    expect(STEP, "kept");
    wait_until(!lease_file_is_guarded(scratch));

    shell("rm guard/ld.so");
    run_leased("unguarded", OTHER_STEP, LONG_MS, "echo wrong >> journal");
    expect("unguarded", "untouched, failed: nothing was changed, as the lease cannot be secured");
    send_lease(OTHER_STEP, false);
    expect(OTHER_STEP, "unknown");
    run_leased("mended", OTHER_STEP, LONG_MS, "echo mended >> journal");
    expect("mended", "done");
    expect_journal("fix mended");
}

static void an_agent_that_finds_no_guard_and_no_copy_uses_the_installed_program(NO_STATE)
{
    change(LONG_MS);
    end_guards();
    shell("rm guard/ld.so; mv gone/lease .");
    restart();
    run_until(lease_file_is_guarded(scratch));
}

static bool has_guard_folder(void)
{
    char *path = xasprintf("%s/guard", scratch);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static void the_guards_program_expires_but_not_during_a_trial(NO_STATE)
{
    static const struct saved_limits brief = {.age_ms = 1, .bytes = 1 << 20};
    config.saved_limits = &brief;
    restart();
    change(LONG_MS);
    shell("mkdir saved/" OTHER_STEP);
    char *other = xasprintf("%s/saved/" OTHER_STEP, scratch);
    run_until(access(other, F_OK) < 0);
    free(other);

    send_lease(STEP, true);
    run_until(is_dialling); /* That job was behind the sweep. */
    assert_true(has_guard_folder());
    let_dial_through();
    expect(STEP, "kept");
    run_until(!has_guard_folder());
}

#define lease_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        lease_test(only_a_new_connection_renews_after_a_fix_or_keeps),
        lease_test(a_lease_that_runs_out_waits_for_the_fix_and_then_wins),
        lease_test(facts_do_not_overtake_the_news_of_an_undo),
        lease_test(a_failed_undo_says_why_and_runs_no_hook),
        lease_test(a_host_that_keeps_rebooting_is_undone),
        lease_test(the_controllers_undo_ends_the_lease_without_the_installed_worker),
        lease_test(a_fix_that_gets_no_guard_touches_nothing_and_leaves_no_lease),
        lease_test(an_agent_that_finds_no_guard_and_no_copy_uses_the_installed_program),
        lease_test(the_guards_program_expires_but_not_during_a_trial),
    };
    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
