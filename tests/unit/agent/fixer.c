/* The fixer with the real worker. The test plays the controller. */
#include "agent/fixer.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "agent/fix_history.h"
#include "scratch.h"

#define HELD "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo >> runs"
#define CONTENT "0123456789"

static struct fixer_config config;
static struct fixer *fixer;
static char root[128];
static json_t *answers; /* By id: "outcome: error". */
static int64_t asked_offset;

static void on_answered(void *context, const struct fix_answer *answer)
{
    (void)context;
    json_put(answers, answer->id,
             json_sprintf("%s: %s", answer->outcome, answer->error ? answer->error : ""));
}

static void on_fetch(void *context, const struct fetch_request *request)
{
    (void)context;
    asked_offset = (int64_t)request->offset;
}

static void on_dial_aside(void *context, bool wanted)
{
    (void)context;
    assert_false(wanted);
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
    json_object_clear(answers);
    asked_offset = -1;
    config.disk = pool_new(config.loop, 1, &err);
    fixer = fixer_new(&config, &err);
    assert_non_null(fixer);
}

static int set_up(void **state)
{
    int rc = scratch_make(state);
    snprintf(root, sizeof(root), "%s", scratch);
    config = (struct fixer_config){.loop = event_base_new(),
                                   .state = scratch,
                                   .root = root,
                                   .subcloud = "site",
                                   .host = "node",
                                   .worker = WORKER_PATH,
                                   .answered = on_answered,
                                   .fetch = on_fetch,
                                   .lease_link.dial_aside = on_dial_aside};
    answers = json_object();
    fixer = NULL;
    restart();
    return rc;
}

static int tear_down(void **state)
{
    stop();
    event_base_free(config.loop);
    json_decref(answers);
    return scratch_remove(state);
}

#define run_until(condition) wait_until((event_base_loop(config.loop, EVLOOP_NONBLOCK), condition))

/* Takes over `input`. */
static void run(const char *id, const char *kind, json_t *input)
{
    fixer_run(fixer, &(struct fix_request){id, "check", kind, input, PATIENCE_MS, NULL});
    json_decref(input);
}

static void run_script(const char *id, const char *script)
{
    run(id, "command", json_pack("{s[sss]}", "run", "sh", "-c", script));
}

static void expect(const char *id, const char *words)
{
    run_until(json_object_get(answers, id));
    if (!strstr(json_get_text(answers, id), words))
        fail_msg("%s was answered \"%s\"", id, json_get_text(answers, id));
    json_object_del(answers, id);
}

static void write_hi(const char *id, const char *path)
{
    run(id, "file",
        json_pack("{ss ss ss}", "path", path, "sha256", digest_of("hi", 2).hex, "content_base64",
                  "aGk="));
}

static void an_id_runs_once_even_across_a_restart(NO_STATE)
{
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            restart();
        run_script("a", "echo >> runs");
        expect("a", "done");
    }
    assert_int_equal(shell("wc -l < runs"), 1);
}

static void what_was_called_not_started_never_starts(NO_STATE)
{
    fixer_ask(fixer, "unknown");
    expect("unknown", "not-started");
    run_script("held", HELD);
    run_script("second", "touch wrong");
    expect("second", "not-started");
    shell("touch go");
    expect("held", "done");

    restart();
    run_script("unknown", "touch wrong");
    expect("unknown", "not-started");
    run_script("second", "touch wrong");
    expect("second", "not-started");
    shell("test ! -e wrong");
}

static void a_running_fix_is_never_forgotten_nor_overlapped(NO_STATE)
{
    run_script("held", HELD);
    run_until(written_pid());
    for (uint64_t i = 0; i < 5 * (uint64_t)FIX_HISTORY_ENTRIES_MAX; i++) {
        fixer_ask(fixer, count_text(i).text);
        expect(count_text(i).text, "not-started");
    }
    shell("printf '\\n{\"id\":\"to' >> fixes.log");
    restart();
    fixer_ask(fixer, "held");
    run_script("next", "true");
    expect("next", "not-started");
    assert_null(json_object_get(answers, "held"));

    shell("touch go");
    expect("held", "interrupted");
    assert_int_equal(shell("wc -l < runs"), 1);
}

static void refusals_give_their_reason(NO_STATE)
{
    run("a", "teleport", json_object());
    expect("a", "cannot fix the kind \"teleport\"");
    config.read_only = true;
    restart();
    run_script("b", "touch wrong");
    expect("b", "failed: this agent is --read-only");
    shell("test ! -e wrong");
}

static void links_are_followed_but_never_out_of_the_root(NO_STATE)
{
    shell("mkdir root; echo safe > outside; ln -s ../../outside root/up; "
          "ln -s \"$PWD/outside\" root/absolute; ln -s loop root/loop; mkdir root/folder");
    snprintf(root, sizeof(root), "%s/root", scratch);
    write_hi("up", "/up");
    expect("up", "done");
    write_hi("absolute", "/absolute");
    expect("absolute", "done");
    write_hi("loop", "/loop");
    expect("loop", "Too many levels");
    write_hi("folder", "/folder");
    expect("folder", "Is a directory");
    shell("grep safe outside; grep hi root/outside; grep hi \"root$PWD/outside\"; test -L root/up; "
          "test ! -e root/.muster-draft");
}

static void a_replaced_file_keeps_its_attributes(NO_STATE)
{
    char path[128], value[8];
    snprintf(path, sizeof(path), "%s/file", scratch);
    shell(
        "echo old > file; chown 12:34 file || true; chmod 4750 file; stat -c %a.%u.%g file > was");
    bool has_attribute = setxattr(path, "user.note", "kept", 4, 0) == 0;
    write_hi("a", "/file");
    expect("a", "done");
    shell("grep hi file; stat -c %a.%u.%g file | cmp - was");
    assert_int_equal(getxattr(path, "user.note", value, sizeof(value)), has_attribute ? 4 : -1);

    run("b", "file", json_pack("{ss ss}", "path", "/file", "owner", "no-such-user"));
    expect("b", "no user \"no-such-user\"");
}

static void download(const char *id)
{
    struct digest name = digest_of(CONTENT, strlen(CONTENT));
    run(id, "file",
        json_pack("{ss ss s[s]}", "path", "/file", "sha256", name.hex, "files", name.hex));
}

static void await_fetch(int64_t offset)
{
    run_until(asked_offset >= 0);
    assert_int_equal(asked_offset, offset);
    asked_offset = -1;
}

static void serve(int64_t offset, const char *data)
{
    await_fetch(offset);
    fetcher_take(fixer_fetcher(fixer),
                 &(struct chunk){digest_of(CONTENT, strlen(CONTENT)), strlen(CONTENT),
                                 (uint64_t)offset, data, strlen(data)});
}

static void a_download_goes_on_after_a_lost_link_and_a_restart(NO_STATE)
{
    download("a");
    serve(0, "012");
    await_fetch(3);
    fetcher_ask_again(fixer_fetcher(fixer));
    serve(3, "345");
    restart();
    fixer_ask(fixer, "a");
    expect("a", "not-started");

    download("b");
    serve(6, "6789");
    expect("b", "done");
    shell("grep -x " CONTENT " file");
}

static void a_damaged_part_is_fetched_again(NO_STATE)
{
    download("a");
    serve(0, "rot");
    restart();
    download("b");
    serve(3, "3456789");
    serve(0, CONTENT);
    expect("b", "done");
}

static void a_download_keeps_to_its_rate(NO_STATE)
{
    int64_t start_ms = clock_mono_ms();
    fetcher_set_rate(fixer_fetcher(fixer), 10);
    download("a");
    serve(0, "01234");
    serve(5, "56789");
    assert_true(clock_mono_ms() - start_ms >= 400);
    expect("a", "done");
}

#define fixer_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixer_test(an_id_runs_once_even_across_a_restart),
        fixer_test(what_was_called_not_started_never_starts),
        fixer_test(a_running_fix_is_never_forgotten_nor_overlapped),
        fixer_test(refusals_give_their_reason),
        fixer_test(links_are_followed_but_never_out_of_the_root),
        fixer_test(a_replaced_file_keeps_its_attributes),
        fixer_test(a_download_goes_on_after_a_lost_link_and_a_restart),
        fixer_test(a_damaged_part_is_fetched_again),
        fixer_test(a_download_keeps_to_its_rate),
    };
    json_setup();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
