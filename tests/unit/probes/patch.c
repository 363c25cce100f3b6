/* The patch fixer, on a root of its own, with a fault at each call that changes the disk. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "disk_faults.h"
#include "probes/patch/fix.h"
#include "probes/patch/probe.h"
#include "probes/patch/records.h"
#include "probes/table.h"
#include "scratch.h"

#define HASH "0000000000000000000000000000000000000000000000000000000000000000"
#define INSTALL(id) "{\"install\": [{\"id\": \"" id "\", \"sha256\": \"" HASH "\"}]}"
#define REMOVE(id) "{\"remove\": [{\"id\": \"" id "\"}]}"

/* Everything about the host's files but the records, as one number. */
#define FINGERPRINT                                                                                \
    "cd root; { find . -path ./var -prune -o -printf '%p %y %m %U %l\\n' | sort; "                 \
    "find . -path ./var -prune -o -type f -exec cksum {} + | sort; find . -name '.muster-*-*'; } " \
    "| "                                                                                           \
    "cksum"

static struct error err;
static char root_path[sizeof(scratch) + 8];

static struct probe_context context_open(void)
{
    struct probe_context context = {.subcloud = "site",
                                    .host = "node",
                                    .state = scratch,
                                    .deadline_ms = clock_mono_ms() + PATIENCE_MS};
    snprintf(root_path, sizeof(root_path), "%s/root", scratch);
    assert_int_equal(root_init(&context.root, root_path, &err), 0);
    return context;
}

static int fix(const char *input_text)
{
    struct fix_context context = {.host = context_open(), .files = scratch};
    json_t *input = json_loads(input_text, 0, NULL);
    int rc = patch_fix(&context, input, &err);
    json_decref(input);
    buf_fini(&context.output);
    root_fini(&context.host.root);
    return rc;
}

static void recover(void)
{
    struct probe_context context = context_open();
    assert_int_equal(probes_recover(&context, &err), 0);
    root_fini(&context.root);
}

static const char *state_of(const char *id)
{
    static struct phrase state;
    struct probe_context context = context_open();
    json_t *facts = patch_look(&context, NULL, &err);
    assert_non_null(facts);
    snprintf(state.text, sizeof(state.text), "%s",
             json_get_text_or(json_object_get(json_object_get(facts, "patches"), id), "state", ""));
    json_decref(facts);
    root_fini(&context.root);
    return state.text;
}

/* `script` lays out the patch's files. The fixer leaves signatures to the controller. */
static void download(const char *script)
{
    char *text = xasprintf("rm -rf files; mkdir -p files root; (cd files; %s); "
                           "tar -cf software.tar files; tar -czf " HASH " software.tar",
                           script);
    shell(text);
    free(text);
}

/* Whether the fault struck before the fix was over. */
static bool fix_with_fault(const char *input, long call)
{
    pid_t child = fork();
    if (child == 0) {
        calls_to_fault = call;
        fix(input);
        _exit(disk_is_full);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) ? WEXITSTATUS(status) <= 1 : WTERMSIG(status) == SIGKILL);
    return status != 0;
}

/* Leaves the change made. */
static void try_every_fault(const char *input)
{
    struct phrase old_state;
    snprintf(old_state.text, sizeof(old_state.text), "%s", state_of("P"));
    long old =
        shell("rm -rf saved; mkdir saved; touch " HASH "; cp -a root " HASH " saved; " FINGERPRINT);
    assert_int_equal(fix(input), 0);
    struct phrase new_state;
    snprintf(new_state.text, sizeof(new_state.text), "%s", state_of("P"));
    long new = shell(FINGERPRINT), ended_old = 0, ended_new = 0;

    for (bool struck = true; struck;) {
        shell("rm -rf root; cp -a saved/* .");
        struck = fix_with_fault(input, 1 + ended_old + ended_new);
        if (fault == FAULT_CRASH)
            recover();
        long now = shell(FINGERPRINT);
        assert_true(now == old || now == new);
        assert_string_equal(state_of("P"), now == old ? old_state.text : new_state.text);
        ++*(now == old ? &ended_old : &ended_new);
    }
    assert_true(ended_old > 1 && ended_new > 1);
}

static void install_and_remove_with_faults(void)
{
    download("mkdir -p etc opt; echo new >etc/a; echo new >opt/b; ln -s a etc/link");
    long pristine = shell("mkdir root/etc; echo old >root/etc/a; chmod 640 root/etc/a; "
                          "ln -s elsewhere root/etc/link; " FINGERPRINT);
    try_every_fault(INSTALL("P"));
    try_every_fault(REMOVE("P"));
    assert_int_equal(shell(FINGERPRINT), pristine);
}

static void a_crash_at_any_point_leaves_old_or_new(NO_STATE)
{
    fault = FAULT_CRASH;
    install_and_remove_with_faults();
}

static void a_full_disk_at_any_point_leaves_old_or_new(NO_STATE)
{
    fault = FAULT_FULL_DISK;
    install_and_remove_with_faults();
}

static void links_on_the_way_stay_inside_the_root_and_hide_no_overlap(NO_STATE)
{
    download("mkdir lib; echo 1 >lib/a");
    shell("mkdir -p root/usr/muster-lib; ln -s /usr/muster-lib root/lib");
    assert_int_equal(fix(INSTALL("P")), 0);
    download("mkdir -p usr/muster-lib; echo 2 >usr/muster-lib/a");
    assert_int_equal(fix(INSTALL("Q")), 0);
    assert_string_equal(state_of("P"), "installed");
    assert_int_equal(fix(REMOVE("Q")), 0);
    assert_int_equal(shell("test -L root/lib; cat root/usr/muster-lib/a"), 1);
}

static void a_file_keeps_its_owner(NO_STATE)
{
    if (geteuid() != 0)
        skip();
    download("echo new >a; chmod 4755 a");
    long pristine = shell("echo old >root/a; chown 7 root/a; chmod 4711 root/a; " FINGERPRINT);
    assert_int_equal(fix(INSTALL("P")), 0);
    assert_int_equal(shell("stat -c %u%a root/a"), 74755);
    assert_int_equal(fix(REMOVE("P")), 0);
    assert_int_equal(shell(FINGERPRINT), pristine);
}

static void a_shared_folder_goes_with_its_last_patch(NO_STATE)
{
    download("mkdir opt; touch opt/p");
    assert_int_equal(fix(INSTALL("P")), 0);
    download("mkdir opt; touch opt/q");
    assert_int_equal(fix(INSTALL("Q")) + fix(REMOVE("P")) + fix(REMOVE("Q")), 0);
    shell("test ! -e root/opt");
}

static void what_is_in_the_way_is_named(NO_STATE)
{
    download("mkdir folder; touch file folder/a");
    shell("mkdir root/file");
    assert_int_equal(fix(INSTALL("P")), -1);
    assert_contains(err.text, "/file is in the way");
    shell("rmdir root/file; touch root/folder");
    assert_int_equal(fix(INSTALL("P")), -1);
    assert_contains(err.text, "/folder is in the way");
    download("mkdir -p ." PATCH_STORE "; touch ." PATCH_JOURNAL);
    assert_int_equal(fix(INSTALL("P")), -1);
    assert_contains(err.text, "cannot change " PATCH_STORE);
    assert_int_equal(shell("find root | wc -l"), 2);
}

static void a_remembered_hash_hides_no_change(NO_STATE)
{
    download("echo 1 >a");
    assert_int_equal(fix(INSTALL("P")), 0);
    wait_until(text_equal(state_of("P"), "installed") && shell("ls | grep -c hashes || true"));
    shell("cp -p root/a was; echo 2 >root/a; touch -r was root/a");
    assert_string_equal(state_of("P"), "damaged");
}

int main(void)
{
    json_setup();
    const struct CMUnitTest tests[] = {
        scratch_test(a_crash_at_any_point_leaves_old_or_new),
        scratch_test(a_full_disk_at_any_point_leaves_old_or_new),
        scratch_test(links_on_the_way_stay_inside_the_root_and_hide_no_overlap),
        scratch_test(a_file_keeps_its_owner),
        scratch_test(a_shared_folder_goes_with_its_last_patch),
        scratch_test(what_is_in_the_way_is_named),
        scratch_test(a_remembered_hash_hides_no_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
