#include "controller/controller.h"

#include "base/log.h"
#include "controller/restoration.h"
#include "controller/setup/folder_owner.h"
#include "controller/standby.h"
#include "controller/term.h"
#include "sys/clock.h"
#include "sys/notify.h"

/* A shared database may go away or change our password in the middle of a start, which is then
 * tried again. The fault may be ours alone, so a standby gets its chance first. */
static int serve(struct daemon *daemon, struct error *err)
{
    struct log_limit limit = {0};
    while (standby_wait(daemon, err) == 0) {
        bool served = daemon->told_to_stop || term_serve(daemon, err) == 0;
        if (daemon->told_to_stop)
            return 0;
        if (served)
            continue;
        if (!daemon->leadership || (err->kind != ERROR_UNAVAILABLE && err->kind != ERROR_DENIED))
            return -1;
        log_limited(&limit, clock_mono_ms(), "cannot start yet: %s", err->text);
        notify_running("cannot start yet: %s", err->text);
        leadership_resign(daemon->leadership);
    }
    return -1;
}

/* A maintenance task may wait for a dead leader's lease to lapse, but does not stand by for a live
 * leader. */
static int await_lead(struct daemon *daemon, struct error *err)
{
    const struct leadership_view *view = &daemon->view;
    int64_t until_ms = clock_mono_ms() + 2 * daemon->options->lease_ms;
    while (view->state != LEADERSHIP_LEADING) {
        if (view->failing) {
            *err = view->error;
            return -1;
        }
        if (daemon->told_to_stop || clock_mono_ms() >= until_ms)
            return error_as(err, ERROR_CONFLICT,
                            "another controller leads on this database; stop them all first");
        daemon_turn(daemon, until_ms);
    }
    return 0;
}

static int perform(struct daemon *daemon, struct error *err)
{
    enum run_mode mode = daemon->options->mode;
    if (mode == MODE_SERVE)
        return serve(daemon, err);
    if (await_lead(daemon, err) < 0)
        return -1;
    return mode == MODE_RESET_ADMIN_TOKEN ? term_reset_admin_token(daemon, err)
                                          : term_reset_service_ca(daemon, err);
}

static int restore(const struct options *options, struct snapshot *snapshot, struct error *err)
{
    /* Root's rights are given up only now, since the backup may be for root alone to read. */
    if (folder_owner_become(options->data, err) < 0 ||
        restoration_prepare(options, snapshot, err) < 0)
        return -1;
    struct daemon daemon;
    bool leads = daemon_open(&daemon, options, err) == 0 && await_lead(&daemon, err) == 0;
    int rc = leads ? restoration_perform(&daemon, snapshot, err) : -1;
    daemon_close(&daemon);
    return rc;
}

/* Nothing is touched, or even made, until the backup has proved sound. */
static int verify_and_restore(const struct options *options, struct error *err)
{
    struct snapshot snapshot;
    bool sound = snapshot_open(&snapshot, options->backup, err) == 0;
    int rc = sound ? restore(options, &snapshot, err) : -1;
    snapshot_close(&snapshot);
    return rc < 0 ? error_prefix(err, "cannot restore %s", options->backup) : 0;
}

int controller_run(const struct options *options, struct error *err)
{
    if (options->mode == MODE_RESTORE)
        return verify_and_restore(options, err);
    if (options->mode != MODE_SERVE && folder_owner_become(options->data, err) < 0)
        return -1;
    struct daemon daemon;
    int rc = daemon_open(&daemon, options, err) < 0 ? -1 : perform(&daemon, err);
    daemon_close(&daemon);
    return rc;
}
