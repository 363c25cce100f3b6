#include "controller/outbound/probe_scheduler.h"

#include <assert.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/log.h"
#include "core/admission.h"
#include "probes/net/inquiry.h"
#include "starlingx/stx.h"
#include "sys/clock.h"

#define SHORTAGE_PAUSE_MS SECOND_MS
#define STALL_MS SECOND_MS /* A deadline that we notice this late was missed by us. */

/* There is at most one for each audit, and one poll and one fix for each subcloud, which bounds the
 * queues. */
struct visit {
    char *key;              /* SUBCLOUD/CHECK; SUBCLOUD for a poll; SUBCLOUD/ for a fix. */
    char *subcloud, *check; /* A poll and a fix have no check. */
    const char *kind;
    const struct network_probe *probe; /* NULL if it goes through the subcloud's own API. */
    struct stx_fix *fix;               /* If it is one. It is queued anew for each round. */
    struct event *next_round;
    unsigned files;
    json_t *input;
    uint64_t request;
    int64_t timeout_ms;
    enum repute repute;

    struct inquirer *inquirer;
    struct list link;        /* In its division's `queue` or `running`. */
    struct inquiry *inquiry; /* While it runs. */
    int64_t started_ms;
    bool excused; /* It has been run again once, for a stall of ours. */
    UT_hash_handle hh;
};

/* Each repute has its own threads too, so that names which hang in DNS hold up no others. */
struct division {
    struct list queue, running; /* Oldest first. */
    struct event *wake;
    int64_t batch_ends_ms;
    size_t batch_size;
    struct network *network;
};

struct inquirer {
    struct core *core;
    struct event_base *loop;
    struct stx *stx;
    struct root root;
    struct admission admission;
    struct division divisions[REPUTE_COUNT];
    struct visit *visits;
    struct event *turn;
    bool warned_of_limit;
    struct log_limit shortage_log;
};

static void take_turn_in(struct inquirer *inquirer, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    if (delay_ms > 0 || !evtimer_pending(inquirer->turn, NULL))
        evtimer_add(inquirer->turn, &delay);
}

static void give_files_back(struct visit *visit)
{
    visit->inquiry = NULL;
    visit->inquirer->admission.held[visit->repute] -= visit->files;
}

static void visit_free(struct visit *visit)
{
    if (visit->inquiry) {
        inquiry_cancel(visit->inquiry);
        give_files_back(visit);
    }
    HASH_DEL(visit->inquirer->visits, visit);
    list_remove(&visit->link);
    if (visit->next_round)
        event_free(visit->next_round);
    stx_fix_free(visit->fix);
    json_decref(visit->input);
    free(visit->key);
    free(visit->subcloud);
    free(visit->check);
    free(visit);
}

/* Returns whether the core still wants the answer. */
static bool tell_core(const struct visit *visit, enum probe_stage stage)
{
    struct core *core = visit->inquirer->core;
    if (visit->fix)
        return true;
    if (!visit->check)
        return poll_moved(core, visit->subcloud, visit->request, stage, clock_now());
    return audit_probe_moved(core, visit->subcloud, visit->check, visit->request, stage,
                             clock_now());
}

static void enqueue(struct visit *visit)
{
    tell_core(visit, PROBE_QUEUED);
    list_append(&visit->inquirer->divisions[visit->repute].queue, &visit->link);
}

static bool is_our_fault(struct visit *visit, const struct inquiry_outcome *outcome)
{
    struct inquirer *inquirer = visit->inquirer;
    int64_t now_ms = clock_mono_ms();
    if (outcome->facts)
        return false;
    if (error_is_shortage(&outcome->err)) {
        log_limited(&inquirer->shortage_log, now_ms, "probes wait, for this machine is short: %s",
                    outcome->err.text);
        take_turn_in(inquirer, SHORTAGE_PAUSE_MS);
        return true;
    }
    bool stalled = now_ms > visit->started_ms + visit->timeout_ms + STALL_MS && !visit->excused;
    visit->excused |= stalled;
    return stalled;
}

static void start_next_round(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct visit *visit = argument;
    enqueue(visit);
    take_turn_in(visit->inquirer, 0);
}

static void round_ended(struct visit *visit, const struct inquiry_outcome *outcome)
{
    struct fix_result result;
    int64_t pause_ms = stx_fix_end_round(visit->fix, outcome, &result);
    if (pause_ms == NEVER) {
        rollouts_site_result(visit->inquirer->core, visit->subcloud, &result, clock_now());
        visit_free(visit);
        return;
    }
    char *news = stx_fix_progress(visit->fix);
    rollouts_site_news(visit->inquirer->core, visit->subcloud, stx_fix_id(visit->fix), news);
    free(news);
    struct timeval pause = clock_timeval(pause_ms);
    list_remove(&visit->link);
    evtimer_add(visit->next_round, &pause);
}

static void visit_ended(void *context, const struct inquiry_outcome *outcome)
{
    struct visit *visit = context;
    struct inquirer *inquirer = visit->inquirer;
    give_files_back(visit);
    take_turn_in(inquirer, 0);
    if (visit->fix) {
        round_ended(visit, outcome);
        return;
    }
    if (is_our_fault(visit, outcome)) {
        enqueue(visit);
        return;
    }
    const struct probe_result result = {.check = visit->check,
                                        .request = visit->request,
                                        .facts = outcome->facts,
                                        .error_class = outcome->error_class,
                                        .error = outcome->facts ? NULL : outcome->err.text};
    (visit->check ? audit_polled : poll_answered)(inquirer->core, visit->subcloud, &result,
                                                  clock_now());
    visit_free(visit);
}

static struct inquiry *inquire(struct visit *visit, struct network *network)
{
    if (visit->probe)
        return inquiry_start(network, visit->probe, visit->input, visit->timeout_ms, visit_ended,
                             visit);
    const struct stx_visit through_site = {.stx = visit->inquirer->stx,
                                           .network = network,
                                           .subcloud = visit->subcloud,
                                           .done = visit_ended,
                                           .context = visit};
    return visit->fix ? stx_fix_start_round(&through_site, visit->fix)
                      : stx_inquire(&through_site, visit->kind, visit->input, visit->timeout_ms);
}

static void visit_start(struct visit *visit)
{
    struct inquirer *inquirer = visit->inquirer;
    struct division *division = &inquirer->divisions[visit->repute];
    list_append(&division->running, &visit->link);
    if (!tell_core(visit, PROBE_STARTED)) {
        visit_free(visit);
        return;
    }
    inquirer->admission.held[visit->repute] += visit->files;
    visit->started_ms = clock_mono_ms();
    visit->inquiry = inquire(visit, division->network);
}

static void warn_of_limit(struct inquirer *inquirer)
{
    if (!inquirer->warned_of_limit)
        log_warn("probes are queued, as the open-file limit leaves them only %s; raise it "
                 "(LimitNOFILE, ulimit -n) to run more at once",
                 count_of(inquirer->admission.capacity, "file").text);
    inquirer->warned_of_limit = true;
}

static void wake_at(struct division *division, int64_t then_ms)
{
    struct timeval delay = clock_timeval(then_ms - clock_mono_ms());
    if (then_ms != NEVER)
        evtimer_add(division->wake, &delay);
}

/* Returns whether a probe has made way. If one may do so later, there is a turn then. */
static bool make_way(struct division *division)
{
    if (list_is_empty(&division->running))
        return false;
    struct visit *oldest = CONTAINER_OF(division->running.next, struct visit, link);
    int64_t yields_at_ms = admission_yields_at_ms(oldest->repute, oldest->started_ms);
    if (yields_at_ms > clock_mono_ms()) {
        wake_at(division, yields_at_ms);
        return false;
    }
    inquiry_cancel(oldest->inquiry);
    give_files_back(oldest);
    oldest->repute = REPUTE_FAILED;
    enqueue(oldest);
    return true;
}

/* Starts at most one batch; then the loop sees to everything else. */
static void serve_division(struct inquirer *inquirer, enum repute repute)
{
    struct division *division = &inquirer->divisions[repute];
    int64_t now_ms = clock_mono_ms();
    if (now_ms >= division->batch_ends_ms) {
        division->batch_ends_ms = now_ms + admission_batch_gap_ms(repute);
        division->batch_size = 0;
    }
    for (; !list_is_empty(&division->queue); division->batch_size++) {
        struct visit *visit = CONTAINER_OF(division->queue.next, struct visit, link);
        if (division->batch_size == ADMISSION_BATCH_MAX) {
            wake_at(division, division->batch_ends_ms);
            return;
        }
        while (!admission_allows(&inquirer->admission, repute, visit->files)) {
            warn_of_limit(inquirer);
            if (!make_way(division))
                return;
        }
        visit_start(visit);
    }
}

static void take_turn(evutil_socket_t fd, short what, void *inquirer)
{
    (void)fd, (void)what;
    for (enum repute repute = 0; repute < REPUTE_COUNT; repute++)
        serve_division(inquirer, repute);
}

static enum repute repute_of(const struct action *action)
{
    return action->probe.suspect   ? REPUTE_FAILED
           : action->probe.untried ? REPUTE_UNTRIED
                                   : REPUTE_ANSWERED;
}

static void plan_fix(struct visit *visit, const struct action *action)
{
    visit->key = xasprintf("%s/", action->text);
    visit->fix = stx_fix_new(action);
    visit->next_round = evtimer_new(visit->inquirer->loop, start_next_round, visit);
    visit->files = STX_INQUIRY_FILES + 1;
    visit->repute = REPUTE_FAILED; /* It may hang, and must never be made to give way. */
}

static void plan_probe(struct visit *visit, const struct action *action)
{
    visit->key =
        action->name ? xasprintf("%s/%s", action->text, action->name) : xstrdup(action->text);
    visit->check = xstrdup(action->name);
    visit->kind = action->probe.kind;
    visit->input = json_copy(action->body);
    visit->request = action->probe.request;
    visit->timeout_ms = action->probe.timeout_ms;
    visit->repute = repute_of(action);
    visit->files = STX_INQUIRY_FILES;
    if (json_object_del(visit->input, "site") == 0) /* It may change while this is queued. */
        return;
    const struct probe *probe = probe_find(action->probe.kind);
    assert(probe && probe->network); /* Or its kind would not have CHECK_ON_CONTROLLER. */
    visit->probe = probe->network;
    visit->files = visit->probe->files;
}

/* A fix that is under way knows more than a new one would, such as which strategy is its own. */
static bool tell_running_fix(struct inquirer *inquirer, const struct action *action)
{
    struct visit *visit;
    char *key = xasprintf("%s/", action->text);
    HASH_FIND_STR(inquirer->visits, key, visit);
    free(key);
    if (!visit || !stx_fix_take_news(visit->fix, action))
        return false;
    if (evtimer_pending(visit->next_round, NULL))
        evtimer_add(visit->next_round, &(struct timeval){0});
    return true;
}

void inquirer_ask(struct inquirer *inquirer, const struct action *action)
{
    if (action->type == ACTION_ASK_FIX &&
        (tell_running_fix(inquirer, action) || !json_object_get(action->body, "site")))
        return; /* Without a site it only told of an abort, and the fix has just ended. */
    struct visit *visit = NEW(struct visit), *older;
    *visit = (struct visit){.subcloud = xstrdup(action->text), .inquirer = inquirer};
    if (action->type == ACTION_FIX || action->type == ACTION_ASK_FIX)
        plan_fix(visit, action);
    else
        plan_probe(visit, action);
    HASH_FIND_STR(inquirer->visits, visit->key, older);
    if (older)
        visit_free(older);
    HASH_ADD_STR(inquirer->visits, key, visit);
    enqueue(visit);
    take_turn_in(inquirer, 0);
}

struct inquirer *inquirer_new(struct event_base *loop, struct core *core, struct file_store *store,
                              size_t files_max, struct error *err)
{
    struct root root;
    if (root_init(&root, "/", err) < 0)
        return NULL;
    struct inquirer *inquirer = NEW(struct inquirer);
    *inquirer = (struct inquirer){
        .core = core,
        .loop = loop,
        .stx = stx_new(loop, core, store, err),
        .root = root,
        .admission.capacity =
            files_max > ADMISSION_CAPACITY_MIN ? files_max : ADMISSION_CAPACITY_MIN,
        .turn = evtimer_new(loop, take_turn, inquirer),
    };
    for (size_t i = 0; i < REPUTE_COUNT; i++) {
        struct division *division = &inquirer->divisions[i];
        list_init(&division->queue);
        list_init(&division->running);
        division->wake = evtimer_new(loop, take_turn, inquirer);
        division->network = network_new(loop, &inquirer->root, err);
        if (!division->network || !inquirer->stx) {
            inquirer_free(inquirer);
            return NULL;
        }
    }
    return inquirer;
}

void inquirer_free(struct inquirer *inquirer)
{
    if (!inquirer)
        return;
    struct visit *visit, *next;
    HASH_ITER(hh, inquirer->visits, visit, next) {
        visit_free(visit);
    }
    for (size_t i = 0; i < REPUTE_COUNT && inquirer->divisions[i].wake; i++) {
        event_free(inquirer->divisions[i].wake);
        network_free(inquirer->divisions[i].network);
    }
    stx_free(inquirer->stx);
    event_free(inquirer->turn);
    root_fini(&inquirer->root);
    free(inquirer);
}
