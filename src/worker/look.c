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
struct probe_round {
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

static struct watch_list start_watches(const struct probe_round *round)
{
    return (struct watch_list){.root = &round->context.root,
                               .inotify = WORKER_INOTIFY_FD,
                               .known = round->known_watches,
                               .marks = json_array()};
}

static struct watch_list set_common_watches(const struct probe_round *round)
{
    struct watch_list watches = start_watches(round);
    if (round->is_batch && round->probe->watch_common)
        round->probe->watch_common(&watches);
    return watches;
}

static struct watch_list set_own_watches(const struct probe_round *round, size_t position)
{
    struct watch_list watches = start_watches(round);
    if (round->probe->watch)
        round->probe->watch(json_array_get(round->batch.inputs, position), &watches);
    if (!round->is_batch && round->probe->watch_common)
        round->probe->watch_common(&watches);
    return watches;
}

static bool is_whole(const struct watch_list *watches)
{
    return !watches->failure && !watches->may_miss;
}

static json_t *make_report(const struct watch_list *watches)
{
    return json_pack("{sO ss*}", "marks", watches->marks, "gap",
                     watches->failure ? strerror(watches->failure) : NULL);
}

/* Marks that the agent has heeded all along are not reported again, and are dropped here. */
static json_t *make_own_report(struct watch_list *watches, const json_t *request)
{
    int64_t stamp = (int64_t)(json_hash(watches->marks) >> 1);
    if (!watches->failure && stamp == json_get_int(request, "stamp", -1))
        json_set_ref(&watches->marks, NULL);
    if (!watches->marks)
        return json_pack("{sn}", "marks");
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

static bool has_own_marks(const struct probe_round *round)
{
    return !round->is_batch || round->probe->watch;
}

/* Returns whether the agent is ready for us to look. */
static bool report_watches(struct probe_round *round)
{
    round->common = set_common_watches(round);
    if (round->is_batch && channel_send(json_pack("{so sb}", "common", make_report(&round->common),
                                                  "each", has_own_marks(round))) < 0)
        return false;

    for (size_t i = 0; has_own_marks(round) && i < json_array_size(round->requests); i++) {
        if (is_cut_off())
            return false;
        round->own[i] = set_own_watches(round, i);
        if (channel_send(make_own_report(&round->own[i], json_array_get(round->requests, i))) < 0)
            return false;
    }
    char go;
    return read(WORKER_CHANNEL_FD, &go, 1) == 1;
}

static json_t *look(struct probe_round *round, size_t position)
{
    const struct probe *probe = round->probe;
    json_t *input = json_array_get(round->batch.inputs, position);
    round->context.deadline_ms =
        json_get_int(json_array_get(round->requests, position), "deadline_ms", 0);
    if (probe->network) {
        struct probe_run_outcome outcome =
            round->run_network(probe->network, &round->context, input);
        return outcome.facts ? json_pack("{so}", "facts", outcome.facts)
                             : channel_failure(outcome.error_class, outcome.err.text);
    }
    struct error err;
    json_t *facts = probe->look(&round->context, input, &err);
    if (facts)
        return json_pack("{so}", "facts", facts);
    return channel_failure(err.kind == ERROR_UNAVAILABLE ? "timeout" : "failed", err.text);
}

static json_t *make_answer(struct probe_round *round, size_t position, struct coverage common)
{
    const struct watch_list *reported = &round->own[position];
    const struct coverage own = reported->marks
                                    ? compare_watches(reported, set_own_watches(round, position))
                                    : (struct coverage){.is_whole = is_whole(reported)};
    round->batch.saw_unwatched = false;
    json_t *answer = look(round, position);
    if (common.has_moved || own.has_moved)
        json_put_flag(answer, "moved", true);
    if (round->probe->is_wholly_watched && common.is_whole && own.is_whole &&
        !round->batch.saw_unwatched)
        json_put_flag(answer, "watched", true);
    return answer;
}

static void watch_and_look(struct probe_round *round)
{
    if (!report_watches(round))
        return;

    /* A name on the way may have changed before the agent heeded its watch. So the paths of new
     * marks are walked again, with nothing taken from the first time. */
    json_object_clear(round->known_watches);
    const struct coverage common = compare_watches(&round->common, set_common_watches(round));
    for (size_t i = 0; i < json_array_size(round->requests); i++) {
        if (is_cut_off() || channel_send(make_answer(round, i, common)) < 0)
            return;
    }
}

static void add_request(struct probe_round *round, json_t *request)
{
    json_t *input = json_object_get(request, "input");
    json_array_append(round->requests, request);
    json_array_append(round->batch.inputs, input ? input : json_null());
    round->batch.deadline_ms =
        max_ms(round->batch.deadline_ms, json_get_int(request, "deadline_ms", 0));
}

static void round_init(struct probe_round *round, network_probe_runner *run_network,
                       json_t *request)
{
    json_t *more = json_object_get(request, "more");
    *round = (struct probe_round){
        .run_network = run_network,
        .probe = probe_find(json_get_text_or(request, "kind", "")),
        .context = {.subcloud = json_get_text_or(request, "subcloud", ""),
                    .host = json_get_text_or(request, "host", ""),
                    .state = json_get_text(request, "state"),
                    .read_only = json_get_flag(request, "read_only"),
                    .batch = &round->batch},
        .batch = {.inputs = json_array(), .shared = json_object()},
        .requests = json_array(),
        .is_batch = more != NULL,
        .known_watches = json_object(),
        .own = xcalloc(1 + json_array_size(more), sizeof(struct watch_list)),
    };
    add_request(round, request);
    for (size_t i = 0; i < json_array_size(more); i++)
        add_request(round, json_array_get(more, i));
}

static void round_fini(struct probe_round *round)
{
    for (size_t i = 0; i < json_array_size(round->requests); i++)
        json_decref(round->own[i].marks);
    free(round->own);
    json_decref(round->common.marks);
    json_decref(round->known_watches);
    json_decref(round->requests);
    json_decref(round->batch.shared);
    json_decref(round->batch.inputs);
}

static bool runs_commands(const struct probe_round *round)
{
    for (size_t i = 0; round->probe->runs_commands && i < json_array_size(round->requests); i++) {
        if (round->probe->runs_commands(json_array_get(round->batch.inputs, i)))
            return true;
    }
    return false;
}

/* Returns NULL once the root is open, or else the answer that says why nothing can be looked at. */
static json_t *prepare(struct probe_round *round, const json_t *request)
{
    struct error err;
    const struct probe *probe = round->probe;
    if (!probe) {
        error_set(&err,
                  "this agent (" MUSTER_VERSION ") does not know the kind \"%.64s\"; "
                  "upgrade it",
                  json_get_text_or(request, "kind", ""));
        return channel_failure("unsupported", err.text);
    }
    if (round->context.read_only && runs_commands(round))
        return channel_failure("refused", "this agent is --read-only, so it runs no commands");
    if (round->context.read_only && probe->gives_content)
        return channel_failure("refused", "this agent is --read-only, so it gives no content");
    if ((probe->starts_programs && supervise_probe(round->batch.deadline_ms, &err) < 0) ||
        root_init(&round->context.root, json_get_text_or(request, "root", ""), &err) < 0)
        return channel_failure("failed", err.text);
    return NULL;
}

void look_serve(network_probe_runner *run_network, json_t *request)
{
    struct probe_round round;
    round_init(&round, run_network, request);
    json_t *failure = prepare(&round, request);
    if (failure) {
        channel_send(failure);
    } else {
        watch_and_look(&round);
        root_fini(&round.context.root);
    }
    round_fini(&round);
}
