/* Saving and undoing a step, on a root of its own, with a fault at each call that changes the disk.
 */
#include "probes/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/base64.h"
#include "fault.h"
#include "probes/certificate/files.h"
#include "probes/certificate/install.h"
#include "probes/fs/file_state.h"
#include "probes/table.h"
#include "scratch.h"
#include "sys/pki.h"

#define STEP "0123456789abcdef0123456789abcdef"
#define UNDO_ID "ffffffffffffffffffffffffffffffff"

/* These take the place of the C library's. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void *data, size_t length)
{
    struct stat status;
    bool is_file = fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return is_file && strikes(status.st_size == 0) ? -1 : syscall(SYS_write, fd, data, length);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return strikes(false) ? -1 : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int unlinkat(int folder, const char *name, int flags)
{
    return strikes(false) ? -1 : (int)syscall(SYS_unlinkat, folder, name, flags);
}

int chmod(const char *path, mode_t mode)
{
    return strikes(false) ? -1 : (int)syscall(SYS_fchmodat, AT_FDCWD, path, mode);
}

int fsync(int fd)
{
    (void)fd;
    return strikes(false) ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static struct error err;
static char root_path[sizeof(scratch) + 8];
static bool was_untouched;
static struct phrase unsaved;
static struct saved_limits limits;
static bool is_required;
static int64_t timeout_ms;

static int set_up(void **state)
{
    limits = SAVED_LIMITS_DEFAULT;
    is_required = true;
    timeout_ms = PATIENCE_MS;
    int rc = scratch_make(state);
    snprintf(root_path, sizeof(root_path), "%s/root", scratch);
    return rc < 0 ? -1 : mkdir(root_path, 0755);
}

static struct fix_context context_open(void)
{
    struct fix_context context = {
        .host = {.subcloud = "site",
                 .host = "node",
                 .state = scratch,
                 .fix_id = UNDO_ID,
                 .deadline_ms = clock_mono_ms() + timeout_ms},
        .check = "it",
        .saving = {.state = scratch, .limits = limits, .is_required = is_required}};
    assert_int_equal(root_init(&context.host.root, root_path, &err), 0);
    return context;
}

static int context_close(struct fix_context *context, int rc)
{
    was_untouched = context->saving.untouched;
    snprintf(unsaved.text, sizeof(unsaved.text), "%s",
             context->saving.unsaved ? context->saving.unsaved : "");
    saving_fini(&context->saving);
    json_decref(context->step);
    buf_fini(&context->output);
    root_fini(&context->host.root);
    return rc;
}

/* Takes over `input` and `step`. */
static int fix_in(const char *step_id, const char *kind, json_t *input, json_t *step)
{
    struct fix_context context = context_open();
    context.step = step;
    int rc = saving_begin(&context.saving, step_id, &err);
    if (rc == 0)
        rc = probe_find(kind)->fix(&context, input, &err);
    json_decref(input);
    return context_close(&context, rc);
}

static int put_in(const char *step_id, const char *path, const char *content)
{
    char *encoded = base64_encode(content, strlen(content));
    json_t *input = json_pack("{ss ss ss}", "path", path, "sha256", "", "content_base64", encoded);
    free(encoded);
    return fix_in(step_id, "file", input, NULL);
}

static int put(const char *path, const char *content)
{
    return put_in(STEP, path, content);
}

static int take_away(const char *path)
{
    return fix_in(STEP, "file", json_pack("{ss sb}", "path", path, "absent", true), NULL);
}

static int set_mode(const char *path, const char *mode)
{
    return fix_in(STEP, "file", json_pack("{ss ss}", "path", path, "mode", mode), NULL);
}

static int command(const char *script, const char *undo_script)
{
    return fix_in(STEP, "command", json_pack("{s[sss]}", "run", "sh", "-c", script),
                  json_pack("{s[sss]}", "undo", "sh", "-c", undo_script));
}

static int undo_of(const char *step_id)
{
    struct fix_context context = context_open();
    return context_close(&context, undo_step(&context, step_id, &err));
}

static int undo(void)
{
    return undo_of(STEP);
}

static void assert_refused(const char *words)
{
    assert_int_equal(undo(), -1);
    assert_true(was_untouched);
    if (!strstr(err.text, words))
        fail_msg("%s", err.text);
}

/* Returns whether the fault struck before `work` was over, and in `*rc` what that returned. */
static bool run_with_fault(int (*work)(void), long call, int *rc)
{
    pid_t child = fork();
    if (child == 0) {
        calls_to_fault = call;
        bool failed = work() < 0;
        _exit(disk_is_full << 1 | failed);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) ? WEXITSTATUS(status) <= 3 : WTERMSIG(status) == SIGKILL);
    *rc = WIFEXITED(status) && !(WEXITSTATUS(status) & 1) ? 0 : -1;
    return !WIFEXITED(status) || WEXITSTATUS(status) & 2;
}

#define OLD_HOST                                                                         \
    "rm -rf root saved undone; mkdir -p root/etc/empty; cd root/etc; printf old >conf; " \
    "printf gone >gone; chmod 604 conf gone; chmod 750 empty; ln -s conf link; ln -s x stale; "
#define FINGERPRINT                                                                             \
    "{ find . -printf '%p %y %m %U %l\\n' | sort; find . -type f -exec cksum {} + | sort; } | " \
    "cksum"

static long make_old_host(void)
{
    return shell(OLD_HOST "cd ..; " FINGERPRINT);
}

static long fingerprint(void)
{
    return shell("cd root; " FINGERPRINT);
}

static int change_everything(void)
{
    bool failed = put("/etc/link", "new") < 0 || set_mode("/etc/conf", "0640") < 0 ||
                  command("true", "echo >>../undone") < 0 || put("/opt/app/new", "new") < 0 ||
                  take_away("/etc/gone") < 0 || take_away("/etc/stale") < 0 ||
                  take_away("/etc/empty") < 0;
    return failed ? -1 : 0;
}

static int undo_on_a_full_disk(void)
{
    disk_is_full = true;
    return undo();
}

static void a_fix_stopped_at_any_point_can_be_undone(NO_STATE)
{
    for (fault = FAULT_CRASH; fault <= FAULT_FULL_DISK; fault++) {
        long call = 1;
        for (bool struck = true; struck; call++) {
            int rc;
            long old = make_old_host();
            struck = run_with_fault(change_everything, call, &rc);
            shell("grep -qxE 'old|new' root/etc/conf; mkdir -p saved/" STEP);
            run_with_fault(fault == FAULT_CRASH ? undo : undo_on_a_full_disk, 0, &rc);
            assert_int_equal(rc, 0);
            assert_int_equal(fingerprint(), old);
        }
        assert_in_range(call, 40, 400);
    }
}

static int resume(void)
{
    struct fix_context context = context_open();
    return context_close(&context, undo_resume(&context, &err));
}

static void an_undo_killed_at_any_point_is_finished_and_runs_no_command_twice(NO_STATE)
{
    fault = FAULT_CRASH;
    long call = 1, doubts = 0;
    for (bool struck = true; struck; call++) {
        int rc;
        long old = make_old_host();
        assert_int_equal(change_everything(), 0);
        long new = fingerprint();
        struck = run_with_fault(undo, call, &rc);
        if ((rc = resume()) == 0) {
            assert_int_equal(fingerprint(), new);
            rc = undo();
        }
        assert_int_equal(fingerprint(), old);
        assert_int_equal(undo(), rc < 0 ? -1 : 0);
        assert_in_range(shell("cat undone 2>/dev/null | wc -l"), rc < 0 ? 0 : 1, 1);
        assert_true(rc >= 0 || strstr(err.text, "the undo command of it was cut short"));
        doubts += rc < 0;
    }
    assert_true(call > 30);
    assert_int_equal(doubts, 2); /* Just before the command, and just after it. */
}

static void an_undo_respects_what_others_have_changed(NO_STATE)
{
    static const char *const changes[][2] = {
        {"echo more >>etc/conf", "/etc/conf has been changed"},
        {"chmod 666 etc/conf", "/etc/conf has a different mode"},
        {"rm etc/conf", "/etc/conf has been removed"},
        {"echo mine >etc/gone", "/etc/gone has been changed"},
        {"mv opt/app opt/real; ln -s real opt/app", "/opt/app/new leads somewhere else"},
        {"echo more >>../saved/" STEP "/file-0", "the copy of /etc/conf is missing or damaged"},
    };
    for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
        make_old_host();
        assert_int_equal(change_everything(), 0);
        char *script = xasprintf("cd root; %s; %s", changes[i][0], FINGERPRINT);
        long changed = shell(script);
        free(script);
        assert_refused(changes[i][1]);
        assert_int_equal(fingerprint(), changed);
        shell("test ! -e undone");
    }
}

static void a_refusal_does_not_use_the_undo_up(NO_STATE)
{
    make_old_host();
    assert_int_equal(change_everything(), 0);
    shell("cd root; echo mine >etc/conf; echo mine >opt/mine");
    assert_refused("/etc/conf");
    shell("printf old >root/etc/conf");
    assert_int_equal(undo(), 0);
    shell("cd root; test -s etc/gone -a -s opt/mine -a ! -e opt/app");

    shell("echo later >root/etc/conf");
    assert_int_equal(undo(), 0);
    shell("grep -q later root/etc/conf; test \"$(ls saved/" STEP ")\" = step");
}

/* The undo command stands in for a local user, who acts after the undo has checked its paths. */
static void an_undo_follows_no_link_that_appears_while_it_runs(NO_STATE)
{
    make_old_host();
    shell("mkdir root/private; printf secret >root/private/conf");
    assert_int_equal(put("/etc/conf", "new"), 0);
    assert_int_equal(command("true", "mv etc moved; ln -s private etc"), 0);
    assert_int_equal(undo(), -1);
    assert_contains(err.text, "cannot put back /etc/conf: it leads somewhere else");
    shell("grep -q secret root/private/conf");

    struct root root;
    assert_int_equal(root_init(&root, root_path, &err), 0);
    const struct root direct = root_without_links(&root);
    assert_null(root_read(&direct, "/etc/conf", &err));
    assert_int_equal(err.errnum, ELOOP);
    root_fini(&root);
}

static int undo_of_link(void)
{
    struct root root;
    json_t *link = json_pack("{ss}", "content", "link conf");
    int rc = root_init(&root, root_path, &err) < 0
                 ? -1
                 : file_state_restore(&root, "/etc/gone", link, NULL);
    json_decref(link);
    root_fini(&root);
    return rc;
}

static void a_link_comes_back_in_one_step(NO_STATE)
{
    fault = FAULT_CRASH;
    long call = 1;
    for (int rc; make_old_host(), run_with_fault(undo_of_link, call, &rc); call++)
        shell("test -e root/etc/gone");
    assert_true(call > 2);
    shell("test \"$(readlink root/etc/gone)\" = conf");
}

/* The guard goes by the kind of the error. Here the hindrance is a path that cannot be read. */
static void a_hindrance_may_pass_even_after_an_undo_has_begun(NO_STATE)
{
    make_old_host();
    assert_int_equal(put("/etc/conf", "new"), 0);
    assert_int_equal(command("true", "false"), 0);
    assert_int_equal(undo(), -1);
    assert_int_equal(err.kind, ERROR_FAILED);
    shell("ln -sf \"$(printf '\\377')\" root/etc/conf");
    assert_int_equal(undo(), -1);
    assert_int_equal(err.kind, ERROR_UNAVAILABLE);
}

static void a_change_of_mode_leaves_the_content_to_others(NO_STATE)
{
    make_old_host();
    assert_int_equal(set_mode("/etc/link", "0600"), 0);
    shell("echo logged >>root/etc/conf");
    assert_int_equal(undo(), 0);
    assert_int_equal(shell("grep -q logged root/etc/conf; stat -c %a root/etc/conf"), 604);
}

static void a_file_that_became_a_folder_comes_back(NO_STATE)
{
    long old = make_old_host();
    assert_int_equal(take_away("/etc/gone"), 0);
    assert_int_equal(put("/etc/gone/part", "new"), 0);
    assert_int_equal(undo(), 0);
    assert_int_equal(fingerprint(), old);
}

static void a_fix_that_cannot_save_says_so(NO_STATE)
{
    long old = make_old_host();
    limits.bytes = 2;
    assert_int_equal(put("/etc/conf", "new"), -1);
    assert_true(was_untouched && strstr(err.text, "--saved-size"));
    assert_int_equal(fingerprint(), old);

    is_required = false;
    assert_int_equal(put("/etc/conf", "new"), 0);
    assert_non_null(strstr(unsaved.text, "/etc/conf: the copies need"));
    assert_int_equal(put("/etc/other", "new"), 0);
    assert_refused("the step was not saved: /etc/conf");
}

static void a_huge_file_is_not_copied_unless_that_is_required(NO_STATE)
{
    shell("truncate -s 65M root/log");
    is_required = false;
    assert_int_equal(take_away("/log"), 0);
    assert_contains(unsaved.text, "/log has more than 67,108,864 bytes");
    shell("test ! -e root/log -a \"$(ls saved/" STEP ")\" = step");
}

static void a_command_that_never_started_is_not_undone(NO_STATE)
{
    if (getenv("UNDER_VALGRIND"))
        skip(); /* There posix_spawn() is a fork, which cannot report a missing program. */
    json_t *step = json_pack("{s[ss]}", "undo", "touch", "undone");
    assert_int_equal(fix_in(STEP, "command", json_pack("{s[s]}", "run", "./none"), step), -1);
    assert_true(was_untouched);
    assert_int_equal(undo(), 0);
    shell("test ! -e root/undone");
}

static void an_undo_command_that_hangs_leaves_time_for_the_files(NO_STATE)
{
    long old = make_old_host();
    assert_int_equal(put("/etc/conf", "new"), 0);
    assert_int_equal(command("true", "exec sleep 600"), 0);
    timeout_ms = 2 * SECOND_MS;
    assert_int_equal(undo(), -1);
    assert_contains(err.text, "the undo command of it");
    assert_int_equal(err.kind, ERROR_FAILED);
    assert_int_equal(fingerprint(), old);
}

#define A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"

static void the_oldest_steps_go_first_but_never_one_on_trial(NO_STATE)
{
    shell("cd root; for name in a b c; do head -c 10000 /dev/zero >$name; done");
    limits.bytes = 25000;
    assert_int_equal(put_in(A, "/a", ""), 0);
    assert_int_equal(put_in(B, "/b", ""), 0);
    shell("touch -d '1 hour ago' saved/" B);
    assert_int_equal(put("/c", ""), 0);
    assert_int_equal(undo_of(B), -1);
    assert_int_equal(err.kind, ERROR_NOT_FOUND);

    saved_steps_expire(scratch, limits, NULL);
    assert_int_equal(shell("ls saved | wc -l"), 2);
    shell("touch -d '8 days ago' saved/*");
    saved_steps_expire(scratch, limits, A);
    shell("test \"$(ls saved)\" = " A);

    shell("touch -d '1 year' saved/" A "; mkdir saved/" B "; touch -d @0 saved/" B);
    saved_steps_expire(scratch, limits, NULL);
    assert_int_equal(shell("find saved/* -maxdepth 0 -mmin -60 ! -newermt '1 hour' | wc -l"), 2);
}

static int install_pair(void)
{
    EVP_PKEY *key = pki_key_new(&err);
    const struct pki_subject subject = {.role = PKI_AUTHORITY, .common_name = "test", .key = key};
    X509 *certificate = pki_issue(&subject, NULL, key, &err);
    char *pem = pki_certificate_pem(certificate);
    json_t *input = json_pack("{ss ss}", "cert_file", "/cert", "key_file", "/key");
    struct fix_context context = context_open();
    int rc = saving_begin(&context.saving, STEP, &err);
    if (rc == 0)
        rc = certificate_install(&context, input, pem, key, &err);
    json_decref(input);
    free(pem);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context_close(&context, rc);
}

static void assert_pair_after_recovery(void)
{
    struct fix_context context = context_open();
    struct buf text = {0}, key = {0};
    assert_int_equal(probes_recover(&context.host, &err), 0);
    assert_int_equal(certificate_read(&context.host.root, "/cert", &text, &err), 0);
    assert_int_equal(certificate_read(&context.host.root, "/key", &key, &err), 0);
    X509 *certificate = pki_certificate_parse(buf_text(&text), &err);
    assert_true(certificate_has_key(certificate, buf_text(&key)));
    X509_free(certificate);
    buf_fini(&text);
    buf_fini(&key);
    context_close(&context, 0);
}

static void a_crash_at_any_point_leaves_a_certificate_with_its_key(NO_STATE)
{
    fault = FAULT_CRASH;
    assert_int_equal(install_pair(), 0);
    long old = fingerprint(), call = 1;
    for (bool struck = true; struck; call++) {
        int rc;
        shell("rm -rf saved; mkdir -p saved/" STEP);
        struck = run_with_fault(install_pair, call, &rc);
        assert_pair_after_recovery();
        assert_int_equal(undo(), 0);
        assert_int_equal(fingerprint(), old);
    }
    assert_true(call > 15);
}

#define undo_test(test) cmocka_unit_test_setup_teardown(test, set_up, scratch_remove)

int main(void)
{
    const struct CMUnitTest tests[] = {
        undo_test(a_fix_stopped_at_any_point_can_be_undone),
        undo_test(an_undo_killed_at_any_point_is_finished_and_runs_no_command_twice),
        undo_test(an_undo_respects_what_others_have_changed),
        undo_test(a_refusal_does_not_use_the_undo_up),
        undo_test(an_undo_follows_no_link_that_appears_while_it_runs),
        undo_test(a_link_comes_back_in_one_step),
        undo_test(a_hindrance_may_pass_even_after_an_undo_has_begun),
        undo_test(a_change_of_mode_leaves_the_content_to_others),
        undo_test(a_file_that_became_a_folder_comes_back),
        undo_test(a_fix_that_cannot_save_says_so),
        undo_test(a_huge_file_is_not_copied_unless_that_is_required),
        undo_test(a_command_that_never_started_is_not_undone),
        undo_test(an_undo_command_that_hangs_leaves_time_for_the_files),
        undo_test(the_oldest_steps_go_first_but_never_one_on_trial),
        undo_test(a_crash_at_any_point_leaves_a_certificate_with_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
