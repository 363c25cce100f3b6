/* Other processes change the lease too, so nothing is decided from memory. What is asked of the
 * keeper piles up in `wanted`, and one job at a time does all of that under the lease's lock. */
#include "agent/lease_keeper.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "guard/launch.h"
#include "guard/lease_file.h"
#include "sys/clock.h"

/* How often an unsettled lease is looked at, for news of an undo and for a guard that has died. */
#define LOOK_MS 500

/* A fix that takes this long is waiting for something, and leaves time for other work. */
#define SLOW_FIX_MS 100

struct step_id {
    char text[STEP_ID_LENGTH + 1]; /* Empty for none. */
};

struct lease_tasks {
    bool look;    /* Set for any task. */
    bool report;  /* Tell the controller of the lease, even if that is no news. */
    bool release; /* The fix for which the lease stood still is over. */

    /* A `lease` message. */
    struct step_id asked;
    bool keep;
    bool is_proven; /* The side connection that it needs has got through. */

    bool admit;
    struct step_id fix_step;
    int64_t fix_deadline_ms;

    json_t *held_facts; /* {request, facts} by the check's name, or NULL. */
};

struct lease_view {
    enum trial_state state;
    struct step_id step;
    char *error;
};

struct lease_job {
    struct job job;
    struct lease_keeper *keeper;
    const char *state;
    const struct installed_programs *installed;
    json_t *started;
    struct lease_tasks tasks;
    bool fix_is_running;

    struct lease_view seen; /* Once the tasks are done. */
    bool is_known;          /* It has been read, and saved if need be. */
    bool may_dial;          /* All that `asked` still lacks is a side connection. */
    bool failed;
    struct error err;
};

struct lease_keeper {
    struct lease_keeper_config config;
    struct event *timer, *slow_fix_timer;
    json_t *started;       /* For installed_programs_check(). Only jobs use it. */
    struct job look_ahead; /* It runs once at most. */
    struct lease_tasks wanted;
    bool is_busy; /* A job is out. */
    struct lease_view seen;
    struct log_limit warnings;
    bool stopping;

    bool fix_is_running;
    bool holds;              /* The deadline has been put off for that fix. */
    bool has_reached;        /* A side connection has got through since the latest fix. */
    struct step_id awaiting; /* Of the `lease` for which a side connection is being made. */
    bool awaiting_keep;
};

static struct step_id step_id_of(const char *text)
{
    struct step_id id;
    snprintf(id.text, sizeof(id.text), "%s", text ? text : "");
    return id;
}

/* On the pool's thread. */
static int change_lease(struct lease_file *lease, const struct lease_tasks *tasks,
                        struct error *err)
{
    if (lease->state != TRIAL_RUNNING)
        return 0;
    bool renews = tasks->is_proven && text_equal(lease->step, tasks->asked.text);
    bool holds = tasks->admit && text_equal(lease->step, tasks->fix_step.text);
    if (renews && tasks->keep) {
        lease->state = TRIAL_KEPT;
        return lease_file_save(lease, true, err);
    }
    if (renews)
        lease->boots = 0;
    if (holds) /* The fix may first have to fetch its files, with no worker to stop the clock. */
        lease->deadline_ms = tasks->fix_deadline_ms + lease->term_ms;
    else if (renews || tasks->release)
        lease_file_restart(lease);
    else
        return 0;
    return lease_file_save(lease, false, err);
}

static int visit_lease(struct lease_job *job)
{
    struct lease_file lease;
    if (lease_file_open(&lease, job->state, &job->err) < 0)
        return job->err.kind == ERROR_NOT_FOUND ? 0 : -1;
    int rc = change_lease(&lease, &job->tasks, &job->err);
    job->seen = (struct lease_view){.state = lease.state, .step = step_id_of(lease.step)};
    xstrset(&job->seen.error, lease.error);
    lease_file_close(&lease);
    return rc;
}

/* The programs are tried before each side connection, since together the two show that the host
 * would come back after a boot. No fix starts while a job is out. */
static int prepare_proof(struct lease_job *job)
{
    if (job->seen.state != TRIAL_RUNNING || job->tasks.is_proven || job->fix_is_running ||
        !text_equal(job->seen.step.text, job->tasks.asked.text))
        return 0;
    if (installed_programs_check(job->installed, job->started, &job->err) < 0)
        return error_prefix(&job->err, "step %s cannot be confirmed", job->seen.step.text);
    job->may_dial = true;
    return 0;
}

static void work(struct job *base)
{
    struct lease_job *job = CONTAINER_OF(base, struct lease_job, job);
    job->is_known = visit_lease(job) == 0;
    job->failed = !job->is_known;
    if (job->is_known && trial_is_unsettled(job->seen.state)) {
        job->failed |= guard_revive(job->state, job->installed->worker, &job->err) < 0;
        job->failed |= prepare_proof(job) < 0;
    }
}

static void answer(const struct lease_keeper *keeper, const struct step_id *step, const char *word)
{
    const struct lease_keeper_link *link = &keeper->config.link;
    const char *error = text_equal(word, LEASE_WORD_UNDO_FAILED) ? keeper->seen.error : NULL;
    link->answered(link->context, &(struct lease_answer){step->text, word, error});
}

/* NULL for a state that is not reported. */
static const char *word_for(enum trial_state state)
{
    static const char *const words[] = {
        [TRIAL_KEPT] = LEASE_WORD_KEPT,
        [TRIAL_UNDOING] = LEASE_WORD_UNDOING,
        [TRIAL_UNDONE] = LEASE_WORD_UNDONE,
        [TRIAL_UNDO_FAILED] = LEASE_WORD_UNDO_FAILED,
    };
    return words[state];
}

static void take_view(struct lease_keeper *keeper, const struct lease_job *job)
{
    const struct lease_view *seen = &job->seen;
    const struct lease_tasks *tasks = &job->tasks;
    bool is_news =
        seen->state != keeper->seen.state || !text_equal(seen->step.text, keeper->seen.step.text);
    bool is_asked =
        tasks->report || text_equal(seen->step.text, tasks->asked.text) ||
        (trial_was_lost(seen->state) && text_equal(seen->step.text, tasks->fix_step.text));
    keeper->seen.state = seen->state;
    keeper->seen.step = seen->step;
    xstrset(&keeper->seen.error, seen->error);
    if (word_for(seen->state) && (is_news || is_asked))
        answer(keeper, &seen->step, word_for(seen->state));
}

/* A step that is no longer on trial has been reported already. */
static void answer_request(struct lease_keeper *keeper, const struct lease_job *job)
{
    const struct lease_tasks *tasks = &job->tasks;
    const struct lease_view *seen = &keeper->seen;
    if (seen->state == TRIAL_NONE || !text_equal(seen->step.text, tasks->asked.text)) {
        answer(keeper, &tasks->asked, LEASE_WORD_UNKNOWN);
    } else if (seen->state == TRIAL_RUNNING && tasks->is_proven) {
        answer(keeper, &tasks->asked, LEASE_WORD_RENEWED);
    } else if (job->may_dial) {
        keeper->awaiting = tasks->asked;
        keeper->awaiting_keep = tasks->keep;
        keeper->config.link.dial_aside(keeper->config.link.context, true);
    }
}

static void answer_admission(struct lease_keeper *keeper, const struct lease_job *job)
{
    const struct lease_view *seen = &job->seen;
    bool is_own = text_equal(seen->step.text, job->tasks.fix_step.text);
    bool may_run =
        job->is_known && (is_own ? !trial_was_lost(seen->state) : !trial_is_unsettled(seen->state));
    keeper->holds = may_run && seen->state == TRIAL_RUNNING;
    if (may_run)
        lease_keeper_begin_fix(keeper);
    keeper->config.admitted(keeper->config.context, may_run, job->is_known ? NULL : &job->err);
}

static void release_facts(const struct lease_keeper *keeper, json_t *held_facts)
{
    const struct lease_keeper_link *link = &keeper->config.link;
    const char *check;
    json_t *held;
    json_object_foreach(held_facts, check, held) {
        link->send_facts(link->context, check, (uint64_t)json_get_int(held, "request", 0),
                         json_object_get(held, "facts"));
    }
}

static void submit(struct lease_keeper *keeper);

static void done(struct job *base)
{
    struct lease_job *job = CONTAINER_OF(base, struct lease_job, job);
    struct lease_keeper *keeper = job->keeper;
    if (job->failed)
        log_limited(&keeper->warnings, clock_mono_ms(), "%s", job->err.text);
    if (job->is_known && !keeper->stopping) {
        take_view(keeper, job);
        if (job->tasks.asked.text[0])
            answer_request(keeper, job);
    }
    if (job->tasks.admit && !keeper->stopping)
        answer_admission(keeper, job);
    if (!keeper->stopping)
        release_facts(keeper, job->tasks.held_facts);
    json_decref(job->tasks.held_facts);
    free(job->seen.error);
    free(job);
    keeper->is_busy = false;

    struct timeval interval = clock_timeval(LOOK_MS);
    if (keeper->wanted.look)
        submit(keeper);
    else if (keeper->fix_is_running || trial_is_unsettled(keeper->seen.state))
        evtimer_add(keeper->timer, &interval);
}

static void submit(struct lease_keeper *keeper)
{
    keeper->wanted.look = true;
    if (keeper->is_busy || keeper->stopping)
        return;
    struct lease_job *job = NEW(struct lease_job);
    *job = (struct lease_job){.job = {.work = work, .done = done},
                              .keeper = keeper,
                              .state = keeper->config.state,
                              .installed = &keeper->config.installed,
                              .started = keeper->started,
                              .tasks = keeper->wanted,
                              .fix_is_running = keeper->fix_is_running};
    keeper->wanted = (struct lease_tasks){0};
    keeper->is_busy = true;
    pool_submit(keeper->config.pool, &job->job);
}

static void on_timer(evutil_socket_t fd, short what, void *keeper)
{
    (void)fd, (void)what;
    submit(keeper);
}

/* A request that is proven and waiting gives way to none that has still to be proven. */
static void ask(struct lease_keeper *keeper, struct step_id step, bool keep, bool is_proven)
{
    struct lease_tasks *wanted = &keeper->wanted;
    if (wanted->is_proven && !is_proven)
        return;
    wanted->asked = step;
    wanted->keep = keep;
    wanted->is_proven = is_proven;
    submit(keeper);
}

void lease_keeper_take(struct lease_keeper *keeper, const struct lease_request *request)
{
    ask(keeper, step_id_of(request->step), request->keep, keeper->has_reached && !request->keep);
}

void lease_keeper_reached(struct lease_keeper *keeper)
{
    keeper->has_reached = true;
    ask(keeper, keeper->awaiting, keeper->awaiting_keep, true);
}

void lease_keeper_report(struct lease_keeper *keeper)
{
    keeper->wanted.report = true;
    submit(keeper);
}

bool lease_keeper_hold_facts(struct lease_keeper *keeper, const char *check, uint64_t request,
                             json_t *facts)
{
    /* A job that is out may be the report for a new link. */
    enum trial_state state = keeper->seen.state;
    if (state != TRIAL_RUNNING && !(trial_was_lost(state) && keeper->is_busy))
        return false;
    if (!keeper->wanted.held_facts)
        keeper->wanted.held_facts = json_object();
    json_put(keeper->wanted.held_facts, check,
             json_pack("{sI sO}", "request", (json_int_t)request, "facts", facts));
    submit(keeper);
    return true;
}

void lease_keeper_admit(struct lease_keeper *keeper, const char *step, int64_t deadline_ms)
{
    keeper->wanted.admit = true;
    keeper->wanted.fix_step = step_id_of(step);
    keeper->wanted.fix_deadline_ms = deadline_ms;
    submit(keeper);
}

/* A connection that was begun before a fix says nothing of what the fix has done. */
void lease_keeper_begin_fix(struct lease_keeper *keeper)
{
    keeper->fix_is_running = true;
    keeper->has_reached = keeper->wanted.is_proven = false;
    keeper->config.link.dial_aside(keeper->config.link.context, false);
}

static void try_programs(struct job *job)
{
    const struct lease_keeper *keeper = CONTAINER_OF(job, struct lease_keeper, look_ahead);
    struct error ignored;
    installed_programs_check(&keeper->config.installed, keeper->started, &ignored);
}

static void programs_tried(struct job *job)
{
    (void)job; /* What has failed is tried again before the side connection. */
}

static void on_slow_fix(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct lease_keeper *keeper = context;
    if (!keeper->fix_is_running || keeper->look_ahead.work)
        return;
    keeper->look_ahead = (struct job){.work = try_programs, .done = programs_tried};
    pool_submit(keeper->config.pool, &keeper->look_ahead);
}

void lease_keeper_look_ahead(struct lease_keeper *keeper)
{
    struct timeval delay = clock_timeval(SLOW_FIX_MS);
    evtimer_add(keeper->slow_fix_timer, &delay);
}

/* Only a deadline that this agent has put off is set again. An agent that crashes after each start
 * must not keep the lease alive. */
void lease_keeper_end_fix(struct lease_keeper *keeper)
{
    if (!keeper->fix_is_running)
        return;
    keeper->fix_is_running = false;
    keeper->wanted.release |= keeper->holds;
    keeper->holds = false;
    submit(keeper);
}

const char *lease_keeper_unsettled_step(const struct lease_keeper *keeper)
{
    return trial_is_unsettled(keeper->seen.state) ? keeper->seen.step.text : NULL;
}

struct lease_keeper *lease_keeper_new(const struct lease_keeper_config *config)
{
    struct lease_keeper *keeper = NEW(struct lease_keeper);
    struct lease_job first = {.state = config->state};
    visit_lease(&first);
    *keeper = (struct lease_keeper){
        .config = *config,
        .timer = evtimer_new(config->loop, on_timer, keeper),
        .slow_fix_timer = evtimer_new(config->loop, on_slow_fix, keeper),
        .started = json_object(),
        .seen = first.seen,
    };
    if (trial_is_unsettled(keeper->seen.state))
        submit(keeper);
    return keeper;
}

void lease_keeper_stop(struct lease_keeper *keeper)
{
    keeper->stopping = true;
}

void lease_keeper_free(struct lease_keeper *keeper)
{
    event_free(keeper->timer);
    event_free(keeper->slow_fix_timer);
    json_decref(keeper->wanted.held_facts);
    json_decref(keeper->started);
    free(keeper->seen.error);
    free(keeper);
}
