#include "agent/fixer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/download.h"
#include "agent/fix_history.h"
#include "agent/saved_sweeper.h"
#include "agent/worker.h"
#include "base/log.h"
#include "sys/clock.h"
#include "sys/file.h"

/* A slow disk must not let writes pile up. With this many waiting, a question about an unknown fix
 * goes unanswered. */
#define HISTORY_WRITES_MAX 8

/* How many workers may die in settling one fix. The fix is then reported as it stands, and a patch
 * stays partly installed until the next fix settles it. */
#define SETTLE_TRIES_MAX 3

/* A fix that is still there this long past its deadline has been killed in vain. Until its
 * processes are gone, each new fix fails with that reason. */
#define STUCK_AFTER_MS (5 * SECOND_MS)

/* The heap is trimmed only after the audit that follows a fix, which needs the same pages. */
#define TRIM_AFTER_MS SECOND_MS

struct fixer {
    struct fixer_config config;
    char *program, *files, *lock;
    struct fix_history *history;
    struct fetcher *fetcher;
    struct lease_keeper *lease;
    struct saved_worker saved;
    struct saved_limits saved_limits;
    struct saved_sweeper *sweeper;
    bool stopping;
    struct log_limit warnings;
    struct event *trim_timer;

    /* The rest describes the current fix. */
    json_t *request; /* For the worker; NULL if there is none. */
    struct worker *worker;
    char *csr;     /* What the worker waits to have signed. */
    json_t *reply; /* The worker's last message. */
    char *problem; /* Why the worker gave no answer; NULL if the agent was the one that died. */
    int settle_tries;
    struct job tidy;
};

static const char *current_id(const struct fixer *fixer)
{
    return json_get_text(fixer->request, "id");
}

static json_t *current_input(const struct fixer *fixer)
{
    return json_object_get(fixer->request, "input");
}

static bool is_undoing(const struct fixer *fixer)
{
    return text_equal(json_get_text(fixer->request, "kind"), "undo");
}

static void answer(const struct fixer *fixer, const json_t *entry)
{
    const struct fix_answer answer = {
        .id = json_get_text(entry, "id"),
        .outcome = json_get_text(entry, "outcome"),
        .error = json_get_text(entry, "error"),
        .output = json_get_text(entry, "output"),
        .untouched = json_get_flag(entry, "untouched"),
        .unsaved = json_get_text(entry, "unsaved"),
    };
    if (!fixer->stopping)
        fixer->config.answered(fixer->config.context, &answer);
}

/* Give back the heap that a fix and its downloads used. */
static void on_trim_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    malloc_trim(0);
}

/* An outcome that cannot be stored is still the truth. After a restart it reads as interrupted. */
static void on_outcome_noted(void *context, json_t *entry, const struct error *err)
{
    struct fixer *fixer = context;
    if (err)
        log_limited(&fixer->warnings, clock_mono_ms(), "%s", err->text);
    if (text_equal(current_id(fixer), json_get_text(entry, "id"))) {
        json_set_ref(&fixer->request, NULL);
        json_set_ref(&fixer->reply, NULL);
        xstrset(&fixer->problem, NULL);
    }
    answer(fixer, entry);
    struct timeval quiet = clock_timeval(TRIM_AFTER_MS);
    evtimer_add(fixer->trim_timer, &quiet);
}

static json_t *outcome_new(const char *id, const char *outcome, const char *error)
{
    return json_pack("{ss ss so*}", "id", id, "outcome", outcome, "error",
                     error ? json_text(error) : NULL);
}

static void conclude(struct fixer *fixer, const char *outcome, const char *error)
{
    static const char *const details[] = {"output", "untouched", "unsaved"};
    lease_keeper_end_fix(fixer->lease);
    log_info("fix %s: %s%s%s", current_id(fixer), outcome, error ? ": " : "", error ? error : "");
    json_t *entry = outcome_new(current_id(fixer), outcome, error);
    for (size_t i = 0; i < ARRAY_LEN(details); i++) {
        json_t *detail = json_object_get(fixer->reply, details[i]);
        if (json_is_string(detail) || json_is_true(detail))
            json_object_set(entry, details[i], detail);
    }
    fix_history_put(fixer->history, entry, on_outcome_noted, fixer);
}

/* Fail a fix for which no worker was started. */
static void conclude_untouched(struct fixer *fixer, const char *error)
{
    fixer->reply = json_pack("{sb}", "untouched", true);
    conclude(fixer, FIX_WORD_FAILED, error);
}

static void ask_to_sign(const struct fixer *fixer)
{
    fixer->config.sign(fixer->config.context, current_id(fixer), fixer->csr);
}

static void on_said(void *context, json_t *message)
{
    struct fixer *fixer = context;
    xstrset(&fixer->csr, json_get_text(message, "csr"));
    if (fixer->csr)
        ask_to_sign(fixer);
    else
        json_set_ref(&fixer->reply, message);
}

/* The step on trial may have replaced the installed worker, so what takes it back runs from the
 * guard's copy. */
static bool needs_saved_worker(const struct fixer *fixer, enum worker_task task)
{
    bool takes_back = task == WORKER_SETTLE || is_undoing(fixer) ||
                      json_get_flag(json_object_get(fixer->request, "step"), "hook");
    return takes_back && lease_keeper_unsettled_step(fixer->lease) &&
           saved_worker_exists(fixer->config.state);
}

/* The lock is held for as long as a fix's worker lives. It is taken here, so that there is no
 * moment at which the next agent could find it free with the fix still to come. */
static int start_worker(struct fixer *fixer, enum worker_task task,
                        void (*ended)(void *context, const char *how), struct error *err)
{
    int lock = open(fixer->lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return error_from_errno(err, errno, "cannot open %s", fixer->lock);
    if (task == WORKER_FIX && flock(lock, LOCK_EX | LOCK_NB) < 0)
        return fd_close_after(lock, error_from_errno(err, errno, "cannot lock %s", fixer->lock));

    const struct worker_config config = {.loop = fixer->config.loop,
                                         .program = fixer->program,
                                         .saved =
                                             needs_saved_worker(fixer, task) ? &fixer->saved : NULL,
                                         .task = task,
                                         .lock = lock,
                                         .said = on_said,
                                         .ended = ended,
                                         .context = fixer};
    struct buf request = {0};
    json_write(&request, fixer->request);
    fixer->worker = worker_start(&config, &request, err);
    buf_fini(&request);
    close(lock);
    return fixer->worker ? 0 : -1;
}

static void drop_worker(struct fixer *fixer)
{
    if (fixer->worker)
        worker_free(fixer->worker);
    fixer->worker = NULL;
    xstrset(&fixer->csr, NULL);
}

static void settle(struct fixer *fixer);

/* A host on its way down kills every process. That must not be taken for the end of the fix. */
static void on_settled(void *context, const char *how)
{
    struct fixer *fixer = context;
    drop_worker(fixer);
    if (how && !fixer->reply && ++fixer->settle_tries < SETTLE_TRIES_MAX) {
        settle(fixer);
        return;
    }
    fixer->settle_tries = 0;
    const char *problem = json_get_text_or(fixer->reply, "error", fixer->problem);
    if (json_get_flag(fixer->reply, "done"))
        conclude(fixer, FIX_WORD_DONE, NULL);
    else if (problem)
        conclude(fixer, FIX_WORD_FAILED, problem);
    else
        conclude(fixer, FIX_WORD_INTERRUPTED, "the agent stopped during the fix");
}

/* Wait until nothing is left running, or half done, of a fix whose end nobody saw. */
static void settle(struct fixer *fixer)
{
    struct error err;
    json_put_text(fixer->request, "root", fixer->config.root);
    json_put_text(fixer->request, "state", fixer->config.state);
    json_put_text(fixer->request, "subcloud", fixer->config.subcloud);
    json_put_text(fixer->request, "host", fixer->config.host);
    json_put_text(fixer->request, "reboot_command", fixer->config.reboot_command);
    if (start_worker(fixer, WORKER_SETTLE, on_settled, &err) == 0)
        return;
    log_warn("%s", err.text);
    on_settled(fixer, NULL);
}

static void remove_files(struct job *job)
{
    const struct fixer *fixer = CONTAINER_OF(job, struct fixer, tidy);
    downloads_remove(fixer->files, json_object_get(current_input(fixer), "files"));
}

static void files_removed(struct job *job)
{
    (void)job; /* The history's write is behind this job, and lets go of the request. */
}

static void on_fix_ended(void *context, const char *how)
{
    struct fixer *fixer = context;
    if (!fixer->reply) {
        bool late = clock_mono_ms() >= json_get_int(fixer->request, "deadline_ms", 0);
        fixer->problem = late ? xstrdup("the fix did not end in time")
                              : xasprintf("the fix gave no answer: the agent's worker %s", how);
        drop_worker(fixer);
        settle(fixer);
        return;
    }
    drop_worker(fixer);
    const char *error = json_get_text(fixer->reply, "error");
    if (!error && !json_get_flag(current_input(fixer), "prestage"))
        pool_submit(fixer->config.disk, &fixer->tidy);
    conclude(fixer, error ? FIX_WORD_FAILED : FIX_WORD_DONE, error);
}

static void fail_unstarted(struct fixer *fixer, const struct error *why)
{
    struct error err = *why;
    error_prefix(&err, "the fix was not started");
    conclude_untouched(fixer, err.text);
}

static void note_started(const struct fixer *fixer)
{
    if (json_get_int(json_object_get(fixer->request, "step"), "lease_ms", 0) > 0)
        lease_keeper_look_ahead(fixer->lease);
}

/* An undo can do without the note, since its saved step keeps it from running twice. */
static void on_start_noted(void *context, json_t *entry, const struct error *unnoted)
{
    (void)entry;
    struct fixer *fixer = context;
    struct error err;
    if (unnoted && !is_undoing(fixer))
        fail_unstarted(fixer, unnoted);
    else if (fixer->stopping)
        conclude(fixer, FIX_WORD_NOT_STARTED, NULL);
    else if (start_worker(fixer, WORKER_FIX, on_fix_ended, &err) == 0)
        note_started(fixer);
    else if (err.errnum == EWOULDBLOCK && lease_keeper_unsettled_step(fixer->lease))
        conclude(fixer, FIX_WORD_NOT_STARTED, NULL); /* The guard is at work. */
    else
        fail_unstarted(fixer, &err);
}

/* Fetching changes nothing on the host, so it comes before the note: a crash during a long download
 * then leaves a fix that never started, and that the controller may send afresh. */
static void on_fetched(void *context, const struct error *err)
{
    struct fixer *fixer = context;
    if (err)
        fail_unstarted(fixer, err);
    else
        fix_history_put(fixer->history, json_pack("{ss}", "id", current_id(fixer)), on_start_noted,
                        fixer);
}

static void on_ask(void *context, const char *sha256, uint64_t offset, size_t length)
{
    const struct fixer *fixer = context;
    fixer->config.fetch(fixer->config.context,
                        &(struct fetch_request){current_id(fixer), sha256, offset, length});
}

static void on_admitted(void *context, bool may_run, const struct error *err)
{
    struct fixer *fixer = context;
    json_t *files = json_object_get(current_input(fixer), "files");
    if (err)
        fail_unstarted(fixer, err);
    else if (!may_run)
        conclude(fixer, FIX_WORD_NOT_STARTED, NULL);
    else if (json_array_size(files) > 0)
        fetcher_start(fixer->fetcher, files, json_get_int(fixer->request, "deadline_ms", 0));
    else
        on_fetched(fixer, NULL);
}

/* Answer for a fix that will not be run now. A fix that is not in the history gets this outcome. */
static void decline(struct fixer *fixer, const char *id, const char *outcome, const char *error)
{
    if (text_equal(id, current_id(fixer)))
        return;
    json_t *entry = fix_history_find(fixer->history, id);
    if (entry) {
        answer(fixer, entry);
    } else if (fix_history_writes_pending(fixer->history) < HISTORY_WRITES_MAX) {
        entry = outcome_new(id, outcome, error);
        if (error)
            json_put_flag(entry, "untouched", true);
        fix_history_put(fixer->history, entry, on_outcome_noted, fixer);
    }
}

void fixer_ask(struct fixer *fixer, const char *id)
{
    decline(fixer, id, FIX_WORD_NOT_STARTED, NULL);
}

static bool is_stuck(const struct fixer *fixer)
{
    bool runs_fix = fixer->worker && !fixer->problem;
    return runs_fix &&
           clock_mono_ms() - STUCK_AFTER_MS > json_get_int(fixer->request, "deadline_ms", NEVER);
}

void fixer_run(struct fixer *fixer, const struct fix_request *request)
{
    /* A fix behind a stuck one fails, or the controller would send it again and again and nobody
     * would learn why. */
    if (is_stuck(fixer)) {
        decline(fixer, request->id, FIX_WORD_FAILED,
                "the fix was not started: an earlier one is stuck in the kernel and cannot be "
                "killed; look for a mount or a device that hangs");
        return;
    }
    if (fixer->request || fix_history_find(fixer->history, request->id)) {
        fixer_ask(fixer, request->id);
        return;
    }
    const struct fixer_config *config = &fixer->config;
    int64_t deadline_ms = clock_mono_ms() + request->timeout_ms;
    fixer->request = json_pack(
        "{ss ss sO so ss ss so sI}", "id", request->id, "kind", request->kind, "input",
        request->input, "root", json_text(config->root), "subcloud", config->subcloud, "host",
        config->host, "files", json_text(fixer->files), "deadline_ms", (json_int_t)deadline_ms);
    json_put_text(fixer->request, "state", config->state);
    json_put_text(fixer->request, "reboot_command", config->reboot_command);
    json_put_int(fixer->request, "saved_bytes_max", fixer->saved_limits.bytes);
    json_put_text(fixer->request, "worker", fixer->program);
    json_put_text(fixer->request, "check", request->check);
    if (request->step)
        json_object_set(fixer->request, "step", request->step);
    log_info("fix %s: for the check %s", request->id, request->check);

    if (config->read_only)
        conclude_untouched(fixer, "this agent is --read-only, so it fixes nothing");
    else
        lease_keeper_admit(fixer->lease, fix_request_step_id(request), deadline_ms);
}

void fixer_take_signed(struct fixer *fixer, const char *id, const json_t *answer)
{
    if (!fixer->csr || !text_equal(id, current_id(fixer)))
        return;
    xstrset(&fixer->csr, NULL);
    worker_tell(fixer->worker, answer);
}

void fixer_ask_again(struct fixer *fixer)
{
    fetcher_ask_again(fixer->fetcher);
    if (fixer->csr)
        ask_to_sign(fixer);
}

static void on_restored(void *context, json_t *entry, const struct error *err)
{
    (void)entry;
    struct fixer *fixer = context;
    if (err)
        log_limited(&fixer->warnings, clock_mono_ms(), "%s", err->text);
}

void fixer_restore_history(struct fixer *fixer)
{
    if (fix_history_writes_pending(fixer->history) < HISTORY_WRITES_MAX)
        fix_history_restore(fixer->history, on_restored, fixer);
}

struct fetcher *fixer_fetcher(const struct fixer *fixer)
{
    return fixer->fetcher;
}

struct lease_keeper *fixer_lease_keeper(const struct fixer *fixer)
{
    return fixer->lease;
}

static bool is_fixing(void *fixer)
{
    return current_id(fixer) != NULL;
}

struct fixer *fixer_new(const struct fixer_config *config, struct error *err)
{
    struct pool *disk = config->disk;
    struct fix_history *history = fix_history_open(config->state, disk, err);
    if (!history)
        return NULL;
    struct fixer *fixer = NEW(struct fixer);
    *fixer = (struct fixer){
        .config = *config,
        .program = config->worker ? xstrdup(config->worker) : worker_locate(),
        .files = xasprintf("%s/files", config->state),
        .lock = xasprintf("%s/" FIX_LOCK_NAME, config->state),
        .trim_timer = evtimer_new(config->loop, on_trim_timer, NULL),
        .saved_limits = config->saved_limits ? *config->saved_limits : SAVED_LIMITS_DEFAULT,
        .history = history,
        .request = json_copy(fix_history_unfinished(history)),
        .tidy = {.work = remove_files, .done = files_removed},
    };
    fixer->fetcher = fetcher_new(
        &(struct fetcher_config){config->loop, disk, fixer->files, on_ask, on_fetched, fixer});
    const struct installed_programs installed = {config->agent, fixer->program};
    fixer->lease = lease_keeper_new(&(struct lease_keeper_config){
        config->loop, disk, config->state, installed, config->lease_link, on_admitted, fixer});
    fixer->sweeper = saved_sweeper_new(&(struct saved_sweeper_config){
        config->loop, disk, config->state, fixer->saved_limits, is_fixing, fixer});
    saved_worker_init(&fixer->saved, config->state);
    if (fixer->request) {
        lease_keeper_begin_fix(fixer->lease);
        settle(fixer);
    }
    return fixer;
}

void fixer_stop(struct fixer *fixer)
{
    if (!fixer)
        return;
    fixer->stopping = true;
    drop_worker(fixer);
    fetcher_stop(fixer->fetcher);
    lease_keeper_stop(fixer->lease);
}

void fixer_free(struct fixer *fixer)
{
    if (!fixer)
        return;
    lease_keeper_free(fixer->lease);
    saved_sweeper_free(fixer->sweeper);
    saved_worker_fini(&fixer->saved);
    event_free(fixer->trim_timer);
    fetcher_free(fixer->fetcher);
    fix_history_free(fixer->history);
    json_decref(fixer->request);
    json_decref(fixer->reply);
    free(fixer->problem);
    free(fixer->lock);
    free(fixer->files);
    free(fixer->program);
    free(fixer);
}
