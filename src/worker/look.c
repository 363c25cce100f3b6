#include "worker/look.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probes/table.h"
#include "probes/worker_protocol.h"
#include "worker/channel.h"
#include "worker/supervise.h"

/* The probes of one request. Each is known by its position in these lists. */
struct look_task {
    network_probe_runner *run_network;
    const struct probe *probe;
    struct probe_context context;
    struct probe_batch batch;
    json_t *requests;
    bool is_batch; /* Otherwise the agent takes only one line of marks. */

    json_t *known_watches;
    struct watch_list common, *own; /* What the agent has been told to watch. */
};

/* How the marks that the agent has compare with the paths as they are now. */
struct coverage {
    bool has_moved;
    bool is_whole;
};

static struct watch_list start_watches(const struct look_task *task)
{
    return (struct watch_list){.root = &task->context.root,
                               .inotify = WORKER_INOTIFY_FD,
                               .known = task->known_watches,
                               .marks = json_array()};
}

static struct watch_list set_common_watches(const struct look_task *task)
{
    struct watch_list watches = start_watches(task);
    if (task->is_batch && task->probe->watch_common)
        task->probe->watch_common(&watches);
    return watches;
}

static struct watch_list set_own_watches(const struct look_task *task, size_t position)
{
    struct watch_list watches = start_watches(task);
    if (task->probe->watch)
        task->probe->watch(json_array_get(task->batch.inputs, position), &watches);
    if (!task->is_batch && task->probe->watch_common)
        task->probe->watch_common(&watches);
    return watches;
}

static bool is_whole(const struct watch_list *watches)
{
    return !watches->failure && !watches->may_miss;
}

static json_t *make_report(const struct watch_list *watches)
{
    json_t *report = json_pack("{sO}", "marks", watches->marks);
    if (json_array_size(watches->marks) == WATCH_LIST_MARKS_MAX && watches->failure)
        json_put(report, "gap", json_sprintf("a check may have %d watches", WATCH_LIST_MARKS_MAX));
    else if (watches->failure)
        json_put_text(report, "gap", strerror(watches->failure));
    return report;
}

/* Marks that the agent has heeded all along are not reported again, and are dropped here. */
static json_t *make_stamped_report(struct watch_list *watches, const json_t *request)
{
    int64_t stamp = (int64_t)(json_hash(watches->marks) >> 1);
    if (!watches->failure && stamp == json_get_int(request, "stamp", -1)) {
        json_set_ref(&watches->marks, NULL);
        return json_pack("{sn}", "marks");
    }
    json_t *report = make_report(watches);
    json_put_int(report, "stamp", stamp);
    return report;
}

/* Takes over the marks of `now`. */
static struct coverage compare_watches(const struct watch_list *reported, struct watch_list now)
{
    const struct coverage coverage = {.has_moved = !json_equal(reported->marks, now.marks),
                                      .is_whole = is_whole(reported) && is_whole(&now)};
    json_decref(now.marks);
    return coverage;
}

/* Ask before each step. The agent gives the rest of a batch to other workers once it has shut the
 * channel, and no check may get stuck in two of them. */
static bool is_cut_off(void)
{
    char byte;
    return recv(WORKER_CHANNEL_FD, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

static bool has_own_marks(const struct look_task *task)
{
    return !task->is_batch || task->probe->watch;
}

/* Returns whether the agent is ready for us to look. */
static bool report_watches(struct look_task *task)
{
    task->common = set_common_watches(task);
    if (task->is_batch && channel_send(json_pack("{so sb}", "common", make_report(&task->common),
                                                 "each", has_own_marks(task))) < 0)
        return false;

    for (size_t i = 0; has_own_marks(task) && i < json_array_size(task->requests); i++) {
        if (is_cut_off())
            return false;
        task->own[i] = set_own_watches(task, i);
        json_t *report = task->is_batch
                             ? make_stamped_report(&task->own[i], json_array_get(task->requests, i))
                             : make_report(&task->own[i]);
        if (channel_send(report) < 0)
            return false;
    }
    char go;
    return read(WORKER_CHANNEL_FD, &go, 1) == 1;
}

static json_t *look(struct look_task *task, size_t position)
{
    const struct probe *probe = task->probe;
    json_t *input = json_array_get(task->batch.inputs, position);
    task->context.deadline_ms =
        json_get_int(json_array_get(task->requests, position), "deadline_ms", 0);
    if (probe->network) {
        struct probe_run_outcome outcome = task->run_network(probe->network, &task->context, input);
        return outcome.facts ? json_pack("{so}", "facts", outcome.facts)
                             : channel_failure(outcome.error_class, outcome.err.text);
    }
    struct error err;
    json_t *facts = probe->look(&task->context, input, &err);
    if (facts)
        return json_pack("{so}", "facts", facts);
    return channel_failure(err.kind == ERROR_UNAVAILABLE ? "timeout" : "failed", err.text);
}

static json_t *make_answer(struct look_task *task, size_t position, struct coverage common)
{
    const struct watch_list *reported = &task->own[position];
    const struct coverage own = reported->marks
                                    ? compare_watches(reported, set_own_watches(task, position))
                                    : (struct coverage){.is_whole = is_whole(reported)};
    task->batch.saw_unwatched = false;
    json_t *answer = look(task, position);
    if (common.has_moved || own.has_moved)
        json_put_flag(answer, "moved", true);
    if (task->probe->is_wholly_watched && common.is_whole && own.is_whole &&
        !task->batch.saw_unwatched)
        json_put_flag(answer, "watched", true);
    return answer;
}

static void watch_and_look(struct look_task *task)
{
    if (!report_watches(task))
        return;

    /* A name on the way may have changed before the agent heeded its watch. So the paths of new
     * marks are walked again, with nothing taken from the first time. */
    json_object_clear(task->known_watches);
    const struct coverage common = compare_watches(&task->common, set_common_watches(task));
    for (size_t i = 0; i < json_array_size(task->requests); i++) {
        if (is_cut_off() || channel_send(make_answer(task, i, common)) < 0)
            return;
    }
}

static void add_request(struct look_task *task, json_t *request)
{
    json_t *input = json_object_get(request, "input");
    json_array_append(task->requests, request);
    json_array_append(task->batch.inputs, input ? input : json_null());
    task->batch.deadline_ms =
        max_ms(task->batch.deadline_ms, json_get_int(request, "deadline_ms", 0));
}

static void task_init(struct look_task *task, network_probe_runner *run_network, json_t *request)
{
    json_t *more = json_object_get(request, "more");
    *task = (struct look_task){
        .run_network = run_network,
        .probe = probe_find(json_get_text_or(request, "kind", "")),
        .context = {.subcloud = json_get_text_or(request, "subcloud", ""),
                    .host = json_get_text_or(request, "host", ""),
                    .state = json_get_text(request, "state"),
                    .read_only = json_get_flag(request, "read_only"),
                    .batch = &task->batch},
        .batch = {.inputs = json_array(), .shared = json_object()},
        .requests = json_array(),
        .is_batch = more != NULL,
        .known_watches = json_object(),
        .own = xcalloc(1 + json_array_size(more), sizeof(struct watch_list)),
    };
    add_request(task, request);
    for (size_t i = 0; i < json_array_size(more); i++)
        add_request(task, json_array_get(more, i));
}

static void task_fini(struct look_task *task)
{
    for (size_t i = 0; i < json_array_size(task->requests); i++)
        json_decref(task->own[i].marks);
    free(task->own);
    json_decref(task->common.marks);
    json_decref(task->known_watches);
    json_decref(task->requests);
    json_decref(task->batch.shared);
    json_decref(task->batch.inputs);
}

static bool runs_commands(const struct look_task *task)
{
    for (size_t i = 0; task->probe->runs_commands && i < json_array_size(task->requests); i++) {
        if (task->probe->runs_commands(json_array_get(task->batch.inputs, i)))
            return true;
    }
    return false;
}

/* Returns NULL once the root is open, or else the answer that says why nothing can be looked at. */
static json_t *prepare(struct look_task *task, const json_t *request)
{
    struct error err;
    const struct probe *probe = task->probe;
    if (!probe) {
        error_set(&err,
                  "this agent (" MUSTER_VERSION ") does not know the kind \"%.64s\"; "
                  "upgrade it",
                  json_get_text_or(request, "kind", ""));
        return channel_failure("unsupported", err.text);
    }
    if (task->context.read_only && runs_commands(task))
        return channel_failure("refused", "this agent is --read-only, so it runs no commands");
    if (task->context.read_only && probe->gives_content)
        return channel_failure("refused", "this agent is --read-only, so it gives no content");
    if ((probe->starts_programs && supervise_probe(task->batch.deadline_ms, &err) < 0) ||
        root_init(&task->context.root, json_get_text_or(request, "root", ""), &err) < 0)
        return channel_failure("failed", err.text);
    return NULL;
}

void look_serve(network_probe_runner *run_network, json_t *request)
{
    struct look_task task;
    task_init(&task, run_network, request);
    json_t *failure = prepare(&task, request);
    if (failure) {
        channel_send(failure);
    } else {
        watch_and_look(&task);
        root_fini(&task.context.root);
    }
    task_fini(&task);
}
