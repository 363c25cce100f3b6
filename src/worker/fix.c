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
#include "probes/table.h"
#include "probes/worker_protocol.h"
#include "sys/clock.h"
#include "worker/channel.h"
#include "worker/kill.h"
#include "worker/sign.h"
#include "worker/supervise.h"

/* After the deadline, for the fixer to notice it and hand in its output. */

/* The fix has this long after its deadline to notice it and hand in its output. Then it is
 * killed. */
#define DEADLINE_GRACE_MS (2 * SECOND_MS)

static int run_fixer(json_t *request, struct fix_context *context, struct error *err)
{
    const char *kind = json_get_text_or(request, "kind", "");
    const struct probe *probe = probe_find(kind);
    if (!probe || !probe->fix)
        return error_set(
            err, "this agent (" MUSTER_VERSION ") cannot fix the kind \"%.64s\"; upgrade it", kind);
    if (root_init(&context->host.root, json_get_text_or(request, "root", ""), err) < 0)
        return -1;
    int rc = probe->fix(context, json_object_get(request, "input"), err);
    root_fini(&context->host.root);
    return rc;
}

static json_t *answer_new(const char *error, const struct buf *output)
{
    char text[FIX_OUTPUT_TAIL_BYTES + 8]; /* Room enough that the end is never cut. */
    text_clean_lines(text, sizeof(text), buf_text(output), output->length);
    return json_pack("{so so}", "error", json_text(error), "output", json_text(text));
}

/* Returns the exit status, which is a failure if what the fix started must not live on. */
static int do_fix(json_t *request)
{
    struct fix_context context = {
        .host.state = json_get_text(request, "state"),
        .host.subcloud = json_get_text_or(request, "subcloud", ""),
        .host.host = json_get_text_or(request, "host", ""),
        .host.deadline_ms = json_get_int(request, "deadline_ms", 0),
        .host.fix_id = json_get_text_or(request, "id", ""),
        .files = json_get_text_or(request, "files", ""),
        .sign = sign_through_agent,
        .reboot_command = json_get_text(request, "reboot_command"),
    };
    struct error err;
    bool failed = run_fixer(request, &context, &err) < 0;
    channel_send(answer_new(failed ? err.text : NULL, &context.output));
    buf_fini(&context.output);
    return failed && err.kind == ERROR_UNAVAILABLE ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The lock's size says whether a fix may have left strays. A size needs no room on the disk. */
static int mark_unsettled(bool unsettled)
{
    return ftruncate(WORKER_LOCK_FD, unsettled ? 1 : 0);
}

int fix_serve(json_t *request)
{
    signal(SIGPIPE, SIG_IGN); /* The agent may die; a fix is not cut short for that. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t fixer = mark_unsettled(true) < 0 ? -1 : fork();
    if (fixer == 0)
        return do_fix(request);

    struct error err;
    int64_t until_ms = json_get_int(request, "deadline_ms", 0) + DEADLINE_GRACE_MS;
    if (fixer < 0) {
        error_from_errno(&err, errno, "cannot start the fix");
        channel_send(answer_new(err.text, &(struct buf){0}));
    } else if (await_child(fixer, until_ms, false) != 0) {
        kill_descendants();
    }
    return mark_unsettled(false) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static json_t *take_over(json_t *request)
{
    struct probe_context context = {.state = json_get_text_or(request, "state", ""),
                                    .fix_id = json_get_text_or(request, "id", "")};
    struct error err;
    int rc = root_init(&context.root, json_get_text_or(request, "root", ""), &err);
    if (rc == 0) {
        rc = probes_recover(&context.root, &err) < 0 ? -1 : reboot_resume(&context, &err);
        root_fini(&context.root);
    }
    return rc < 0 ? json_pack("{so}", "error", json_text(err.text))
                  : json_pack("{sb}", "rebooted", rc > 0);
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
