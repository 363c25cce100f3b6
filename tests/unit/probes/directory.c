/* The fix of a directory and its undo, on a root of its own, with a fault at each call that changes
 * the disk. */
#include <sys/wait.h>

#include "disk_faults.h"
#include "json_literal.h"
#include "probes/directory/fix.h"
#include "probes/directory/probe.h"
#include "probes/fs/draft.h"
#include "probes/undo.h"
#include "scratch.h"

#define STEP "55555555555555555555555555555555"
#define NEW_HASH "11507a0e2f5e69d5dfa40a62a1bd7b6ee57e6bcd85c67c9b8431b36fff21c437" /* "new" */
#define NEW_FILE "{'type':'file','sha256':'" NEW_HASH "'}"
#define FOLDER "{'type':'directory'}"

/* Each type gives way to each other, and both links lead to a folder that must not be touched. */
#define OLD_TREE                                                                              \
    "printf new >" NEW_HASH "; mkdir -p state root/d root/out; cd root; printf 1 >out/a; "    \
    "cd d; printf old >a; printf new >same; chmod 755 same; mkdir -p to-link/sub stray/sub; " \
    "printf 2 >to-link/a; ln -s ../out to-folder; printf 3 >stray/sub/a; mkfifo fifo; "       \
    "chmod 700 stray"
#define INPUT                                                                              \
    "{'path':'/d','purge':true,'mode':'0750','entries':{'a':" NEW_FILE ",'same':" NEW_FILE \
    ",'to-folder/a':" NEW_FILE ",'to-folder':" FOLDER ",'empty':" FOLDER                   \
    ",'to-link':{'type':'link','target':'../out'}}}"
#define NEW_TREE                                                                               \
    "cd root; test \"$(find . -mindepth 1 -printf '%P:%y ' | xargs -n1 | LC_ALL=C sort | "     \
    "xargs)\" = "                                                                              \
    "'d/a:f d/empty:d d/same:f d/to-folder/a:f d/to-folder:d d/to-link:l d:d out/a:f out:d'; " \
    "test \"$(cat d/a d/to-folder/a out/a) $(stat -c %a d d/same | xargs)\" = 'newnew1 750 644'"
#define FINGERPRINT                                                                               \
    "cd root; { find . -printf '%p %y %m %U %l\\n'; find . -type f -exec cksum {} +; } | sort | " \
    "cksum"

static struct error err;
static char root_path[sizeof(scratch) + 8], state_path[sizeof(scratch) + 8];
static bool untouched; /* What the latest fix said of itself. */

static struct fix_context context_open(void)
{
    snprintf(root_path, sizeof(root_path), "%s/root", scratch);
    snprintf(state_path, sizeof(state_path), "%s/state", scratch);
    struct fix_context context = {
        .host = {.state = state_path, .deadline_ms = clock_mono_ms() + PATIENCE_MS, .fix_id = STEP},
        .files = scratch,
        .saving = {.state = state_path, .limits = SAVED_LIMITS_DEFAULT, .is_required = true}};
    assert_int_equal(root_init(&context.host.root, root_path, &err), 0);
    return context;
}

static int fix(const char *input_text)
{
    struct fix_context context = context_open();
    json_t *input = json_literal(input_text);
    int rc =
        saving_begin(&context.saving, STEP, &err) < 0 ? -1 : directory_fix(&context, input, &err);
    untouched = context.saving.untouched;
    saving_fini(&context.saving);
    json_decref(input);
    root_fini(&context.host.root);
    return rc;
}

static void recover(void)
{
    struct fix_context context = context_open();
    assert_int_equal(directory_recover(&context.host, &err), 0);
    root_fini(&context.host.root);
}

/* A step that is not found has touched nothing. */
static int undo(void)
{
    struct fix_context context = context_open();
    int rc = undo_step(&context, STEP, &err);
    root_fini(&context.host.root);
    return rc < 0 && err.kind == ERROR_NOT_FOUND ? 0 : rc;
}

static void a_tree_is_replaced_and_undone_whole(NO_STATE)
{
    shell(OLD_TREE);
    long old = shell(FINGERPRINT);
    if (fix(INPUT) < 0)
        fail_msg("%s", err.text);
    shell(NEW_TREE);
    if (undo() < 0)
        fail_msg("%s", err.text);
    assert_int_equal(shell(FINGERPRINT), old);
}

static void an_undo_spares_what_others_have_done_since(NO_STATE)
{
    shell(OLD_TREE);
    assert_int_equal(fix(INPUT), 0);
    shell("ln -sfn /out root/d/to-link");
    assert_int_equal(undo(), -1);
    assert_contains(err.text, "/d/to-link has been changed");
    shell("ln -sfn ../out root/d/to-link; printf 4 >root/d/to-folder/theirs");
    long before = shell(FINGERPRINT);
    assert_int_equal(undo(), -1);
    assert_int_equal(shell(FINGERPRINT), before);
    assert_contains(err.text, "/d/to-folder has had other files put in it");
    shell("mv root/d/to-folder/theirs root/d/empty");
    assert_int_equal(undo(), 0);
    assert_int_equal(shell("cat root/d/empty/theirs root/d/to-link/a"), 42);
}

static void expect_refusal(const char *input, const char *words)
{
    long before = shell(FINGERPRINT);
    assert_int_equal(fix(input), -1);
    assert_contains(err.text, words);
    assert_true(untouched);
    assert_int_equal(shell(FINGERPRINT), before);
}

static void what_cannot_be_done_safely_changes_nothing(NO_STATE)
{
    shell(OLD_TREE "; cd ..; mkdir etc data data/home; ln -s etc alias; ln -s data/home home");
    expect_refusal("{'path':'/alias','purge':true}", "system folder /etc");
    expect_refusal("{'path':'/data','purge':true}", "system folder /home");
    expect_refusal("{'path':'/data/home/ann','purge':true}", "system folder /data/home/ann");
    expect_refusal("{'path':'/d/a'}", "/d/a is not a folder");
    expect_refusal("{'path':'/d','entries':{'to-folder':" FOLDER "}}", "/d/to-folder is a link");
    expect_refusal("{'path':'/d','entries':{'stray':" NEW_FILE "}}", "/d/stray is a folder");
    shell("mv state root/out; ln -s root/out/state state");
    struct fix_context context = context_open();
    json_t *input = json_literal("{'path':'/out','purge':true}");
    assert_null(directory_look(&context.host, input, &err));
    assert_contains(err.text, "the agent's own state");
    json_decref(input);
    root_fini(&context.host.root);
    shell("rm state; mv root/out/state .; touch \"$(printf 'root/d/caf\\351')\"");
    expect_refusal(INPUT, "cannot purge /d/caf");
}

static void only_a_fresh_draft_is_given_an_owner(NO_STATE)
{
    shell("mkdir -p full/sub; touch file; mkfifo fifo twice; ln twice second");
    int folder = open(scratch, O_PATH | O_CLOEXEC);
    assert_int_equal(draft_open_node(folder, "full", S_IFDIR), -1);
    assert_int_equal(draft_open_node(folder, "file", S_IFLNK), -1);
    assert_int_equal(draft_open_node(folder, "twice", S_IFIFO), -1);
    assert_int_equal(close(draft_open_node(folder, "fifo", S_IFIFO)), 0);
    close(folder);
}

static void a_users_link_leads_only_to_what_is_theirs(NO_STATE)
{
    if (geteuid() != 0)
        skip();
    shell(OLD_TREE "; chown -h 501 to-folder");
    expect_refusal("{'path':'/d/to-folder','purge':true}", "a link of the user 501");
    expect_refusal("{'path':'/d/to-folder/new','owner':'501'}", "a link of the user 501");
    shell("chown 501 root/out");
    assert_int_equal(fix("{'path':'/d/to-folder/new','owner':'501'}"), 0);
    assert_int_equal(shell("stat -c %u root/out/new"), 501);
}

/* Whether the fault struck before the fix was over. */
static bool fix_with_fault(long call)
{
    pid_t child = fork();
    if (child == 0) {
        calls_to_fault = call;
        fix(INPUT);
        _exit(disk_is_full);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) ? WEXITSTATUS(status) <= 1 : WTERMSIG(status) == SIGKILL);
    return status != 0;
}

static void try_every_fault(void)
{
    shell(OLD_TREE);
    long old = shell(FINGERPRINT), ended_old = 0, ended_new = 0;
    assert_int_equal(fix(INPUT), 0);
    long new = shell(FINGERPRINT);
    assert_int_equal(undo(), 0);
    for (bool struck = true; struck;) {
        tree_remove(state_path);
        assert_int_equal(folder_make(state_path, S_IRWXU, &err), 0);
        struck = fix_with_fault(1 + ended_old + ended_new);
        if (fault == FAULT_CRASH)
            recover();
        long now = shell(FINGERPRINT);
        assert_true(now == old || now == new);
        ++*(now == old ? &ended_old : &ended_new);
        if (undo() < 0)
            fail_msg("%s", err.text);
        assert_int_equal(shell(FINGERPRINT), old);
    }
    assert_true(ended_old > 1 && ended_new > 1);
}

static void a_crash_at_any_point_leaves_old_or_new(NO_STATE)
{
    fault = FAULT_CRASH;
    try_every_fault();
}

static void a_full_disk_at_any_point_leaves_old_or_new(NO_STATE)
{
    fault = FAULT_FULL_DISK;
    try_every_fault();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_tree_is_replaced_and_undone_whole),
        scratch_test(an_undo_spares_what_others_have_done_since),
        scratch_test(what_cannot_be_done_safely_changes_nothing),
        scratch_test(only_a_fresh_draft_is_given_an_owner),
        scratch_test(a_users_link_leads_only_to_what_is_theirs),
        scratch_test(a_crash_at_any_point_leaves_old_or_new),
        scratch_test(a_full_disk_at_any_point_leaves_old_or_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
