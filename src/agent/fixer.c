#include "agent/fixer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/download.h"
#include "agent/fix_history.h"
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
    struct pool *disk;
    struct fix_history *history;
    struct fetcher *fetcher;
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

static void answer(const struct fixer *fixer, const json_t *entry)
{
    const struct fix_answer answer = {
        .id = json_get_text(entry, "id"),
        .outcome = json_get_text(entry, "outcome"),
        .error = json_get_text(entry, "error"),
        .output = json_get_text(entry, "output"),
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

static void note_outcome(struct fixer *fixer, const char *id, const char *outcome,
                         const char *error, const char *output)
{
    json_t *entry = json_pack("{ss ss so* ss*}", "id", id, "outcome", outcome, "error",
                              error ? json_text(error) : NULL, "output", output);
    fix_history_put(fixer->history, entry, on_outcome_noted, fixer);
}

static void conclude(struct fixer *fixer, const char *outcome, const char *error)
{
    log_info("fix %s: %s%s%s", current_id(fixer), outcome, error ? ": " : "", error ? error : "");
    note_outcome(fixer, current_id(fixer), outcome, error, json_get_text(fixer->reply, "output"));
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
                                         .task = task,
                                         .lock = lock,
                                         .said = on_said,
                                         .ended = ended,
                                         .context = fixer};
    fixer->worker = worker_start(&config, fixer->request, err);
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
    if (json_get_flag(fixer->reply, "rebooted"))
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
        pool_submit(fixer->disk, &fixer->tidy);
    conclude(fixer, error ? FIX_WORD_FAILED : FIX_WORD_DONE, error);
}

static void fail_unstarted(struct fixer *fixer, const struct error *why)
{
    struct error err = *why;
    error_prefix(&err, "the fix was not started");
    conclude(fixer, FIX_WORD_FAILED, err.text);
}

static void on_start_noted(void *context, json_t *entry, const struct error *unnoted)
{
    (void)entry;
    struct fixer *fixer = context;
    struct error err;
    if (unnoted)
        fail_unstarted(fixer, unnoted);
    else if (fixer->stopping)
        conclude(fixer, FIX_WORD_NOT_STARTED, NULL);
    else if (start_worker(fixer, WORKER_FIX, on_fix_ended, &err) < 0)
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

/* Answer for a fix that will not be run now. A fix that is not in the history gets this outcome. */
static void decline(struct fixer *fixer, const char *id, const char *outcome, const char *error)
{
    if (text_equal(id, current_id(fixer)))
        return;
    const json_t *entry = fix_history_find(fixer->history, id);
    if (entry)
        answer(fixer, entry);
    else if (fix_history_writes_pending(fixer->history) < HISTORY_WRITES_MAX)
        note_outcome(fixer, id, outcome, error, NULL);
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
    log_info("fix %s: for the check %s", request->id, request->check);

    json_t *files = json_object_get(request->input, "files");
    if (config->read_only)
        conclude(fixer, FIX_WORD_FAILED, "this agent is --read-only, so it fixes nothing");
    else if (json_array_size(files) > 0)
        fetcher_start(fixer->fetcher, files, deadline_ms);
    else
        on_fetched(fixer, NULL);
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

struct fixer *fixer_new(const struct fixer_config *config, struct error *err)
{
    struct pool *disk = pool_new(config->loop, 1, err);
    struct fix_history *history = disk ? fix_history_open(config->state, disk, err) : NULL;
    if (!history) {
        pool_free(disk);
        return NULL;
    }
    struct fixer *fixer = NEW(struct fixer);
    *fixer = (struct fixer){
        .config = *config,
        .program = config->worker ? xstrdup(config->worker) : worker_locate(),
        .files = xasprintf("%s/files", config->state),
        .lock = xasprintf("%s/fix.lock", config->state),
        .trim_timer = evtimer_new(config->loop, on_trim_timer, NULL),
        .disk = disk,
        .history = history,
        .request = json_copy(fix_history_unfinished(history)),
        .tidy = {.work = remove_files, .done = files_removed},
    };
    fixer->fetcher = fetcher_new(
        &(struct fetcher_config){config->loop, disk, fixer->files, on_ask, on_fetched, fixer});
    if (fixer->request)
        settle(fixer);
    return fixer;
}

void fixer_free(struct fixer *fixer)
{
    if (!fixer)
        return;
    fixer->stopping = true;
    drop_worker(fixer);
    fetcher_stop(fixer->fetcher);
    pool_free(fixer->disk);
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
