/* A fix runs in a child of the worker. The worker itself adopts whatever the fix orphans, so that
 * no change of group or session hides a process from it at the deadline. */
#include "worker/fix.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/frame/reboot.h"
#include "probes/fs/file_undo.h"
#include "probes/table.h"
#include "probes/undo.h"
#include "probes/worker_protocol.h"
#include "sys/clock.h"
#include "worker/channel.h"
#include "worker/fix_lease.h"
#include "worker/kill.h"
#include "worker/sign.h"
#include "worker/supervise.h"

/* The fix has this long after its deadline to notice it and hand in its output. Then it is
 * killed. */
#define DEADLINE_GRACE_MS (2 * SECOND_MS)

static struct fix_context context_of(json_t *request)
{
    json_t *step = json_object_get(request, "step");
    struct saved_limits limits = SAVED_LIMITS_DEFAULT;
    limits.bytes = json_get_int(request, "saved_bytes_max", limits.bytes);
    return (struct fix_context){
        .host.state = json_get_text_or(request, "state", ""),
        .host.subcloud = json_get_text_or(request, "subcloud", ""),
        .host.host = json_get_text_or(request, "host", ""),
        .host.deadline_ms = json_get_int(request, "deadline_ms", 0),
        .host.fix_id = json_get_text_or(request, "id", ""),
        .files = json_get_text_or(request, "files", ""),
        .sign = sign_through_agent,
        .reboot_command = json_get_text(request, "reboot_command"),
        .check = json_get_text_or(request, "check", ""),
        .step = json_is_object(step) ? step : NULL,
        .saving.state = json_get_text_or(request, "state", ""),
        .saving.limits = limits,
        .saving.is_required = json_get_int(step, "lease_ms", 0) > 0,
    };
}

/* A step on trial that the host does not know was stopped before it had touched anything. */
static int run_undo(json_t *request, struct fix_context *context, struct error *err)
{
    int rc = undo_step(context, json_get_text(json_object_get(request, "input"), "step"), err);
    bool is_unknown = rc < 0 && context->saving.untouched && err->kind == ERROR_NOT_FOUND;
    return is_unknown && json_get_flag(request, "on_trial") ? 0 : rc;
}

static int run_kind(json_t *request, struct fix_context *context, struct error *err)
{
    const char *kind = json_get_text_or(request, "kind", "");
    if (text_equal(kind, "undo"))
        return run_undo(request, context, err);
    const struct probe *probe = probe_find(kind);
    if (!probe || !probe->fix) {
        error_set(err, "this agent (" MUSTER_VERSION ") cannot fix the kind \"%.64s\"; upgrade it",
                  kind);
        return saving_fail_untouched(&context->saving);
    }
    if (context->step &&
        saving_begin(&context->saving, json_get_text(context->step, "id"), err) < 0)
        return -1;
    /* A file's fix starts no program, and saves all that it changes. */
    const struct probe_context *host = &context->host;
    if (!text_equal(probe->kind, SAVED_FILE_KIND))
        file_undo_expect_changes(&host->root, &context->saving, host->fix_id);
    int rc = probe->fix(context, json_object_get(request, "input"), err);
    file_undo_accept_changes(&host->root, &context->saving, host->fix_id);
    return rc;
}

static int run_fixer(json_t *request, struct fix_context *context, struct error *err)
{
    if (root_init(&context->host.root, json_get_text_or(request, "root", ""), err) < 0)
        return saving_fail_untouched(&context->saving);
    int rc = run_kind(request, context, err);
    root_fini(&context->host.root);
    return rc;
}

static json_t *answer_new(const char *error, const struct fix_context *context)
{
    char text[FIX_OUTPUT_TAIL_BYTES + 8]; /* Room enough that the end is never cut. */
    text_clean_lines(text, sizeof(text), buf_text(&context->output), context->output.length);
    json_t *answer = json_pack("{so so}", "error", json_text(error), "output", json_text(text));
    if (error && context->saving.untouched)
        json_put_flag(answer, "untouched", true);
    if (context->saving.unsaved)
        json_put_text(answer, "unsaved", context->saving.unsaved);
    return answer;
}

/* Returns the exit status, which is a failure if what the fix started must not live on. */
static int do_fix(json_t *request)
{
    struct fix_context context = context_of(request);
    struct error err;
    bool failed = run_fixer(request, &context, &err) < 0;
    json_t *answer = answer_new(failed ? err.text : NULL, &context);
    bool untouched = failed && context.saving.untouched;
    if (failed && err.kind == ERROR_UNAVAILABLE)
        json_put_flag(answer, "may_pass", true);
    saving_fini(&context.saving);
    fix_lease_end(request, untouched ? FIX_TOUCHED_NOTHING : FIX_RAN_TO_ITS_END);
    channel_send(answer);
    buf_fini(&context.output);
    return failed && err.kind == ERROR_UNAVAILABLE ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The lock's size says whether a fix may have left strays. A size needs no room on the disk. */
static int mark_unsettled(bool unsettled)
{
    return ftruncate(WORKER_LOCK_FD, unsettled ? 1 : 0);
}

static void refuse(const struct error *why)
{
    json_t *answer = answer_new(why->text, &(struct fix_context){.saving.untouched = true});
    json_put_flag(answer, "may_pass", true);
    channel_send(answer);
}

int fix_serve(json_t *request)
{
    struct error err;
    signal(SIGPIPE, SIG_IGN); /* The agent may die; a fix is not cut short for that. */
    if (fix_lease_begin(request, &err) < 0) {
        refuse(&err);
        return EXIT_SUCCESS;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t fixer = mark_unsettled(true) < 0 ? -1 : fork();
    if (fixer == 0)
        return do_fix(request);

    int64_t until_ms = json_get_int(request, "deadline_ms", 0) + DEADLINE_GRACE_MS;
    if (fixer < 0) {
        error_from_errno(&err, errno, "cannot start the fix");
        fix_lease_end(request, FIX_TOUCHED_NOTHING);
        refuse(&err);
    } else if (await_child(fixer, until_ms, false) != 0) {
        kill_descendants();
    }
    return mark_unsettled(false) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Returns 1 if the fix has succeeded after all, and 0 if it was interrupted. An undo is taken up
 * again, and so comes to its end even if it fails. */
static int finish_fix(struct fix_context *context, bool *has_ended, struct error *err)
{
    const struct probe_context *host = &context->host;
    int rc = probes_recover(host, err) < 0 ? -1 : reboot_resume(host, err);
    file_undo_accept_after_crash(&host->root, host->state, host->fix_id);
    if (rc < 0)
        return -1;
    if (rc == 0)
        rc = undo_resume(context, err);
    *has_ended = rc != 0;
    return rc;
}

static json_t *take_over(json_t *request)
{
    struct fix_context context = context_of(request);
    struct error err;
    bool has_ended = false;
    int rc = root_init(&context.host.root, json_get_text_or(request, "root", ""), &err);
    if (rc == 0) {
        rc = finish_fix(&context, &has_ended, &err);
        root_fini(&context.host.root);
    }
    fix_lease_end(request, has_ended ? FIX_RAN_TO_ITS_END : FIX_WAS_CUT_SHORT);
    buf_fini(&context.output);
    return rc < 0 ? json_pack("{so}", "error", json_text(err.text))
                  : json_pack("{sb}", "done", rc > 0);
}

int fix_settle(json_t *request)
{
    struct stat lock;
    if (TEMP_FAILURE_RETRY(flock(WORKER_LOCK_FD, LOCK_EX)) < 0 || fstat(WORKER_LOCK_FD, &lock) < 0)
        return EXIT_FAILURE;
    if (lock.st_size > 0) {
        char *variable = xasprintf(FIX_ID_VARIABLE "=%s", json_get_text_or(request, "id", ""));
        kill_by_variable(variable);
        free(variable);
    }
    return mark_unsettled(false) < 0 || channel_send(take_over(request)) < 0 ? EXIT_FAILURE
                                                                             : EXIT_SUCCESS;
}
