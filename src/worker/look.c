#include "worker/look.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/table.h"
#include "probes/worker_protocol.h"
#include "worker/channel.h"
#include "worker/supervise.h"

/* Returns whether the agent is ready for us to look. */
static bool report_watches(const struct watch_list *watches)
{
    json_t *report = json_pack("{sO}", "marks", watches->marks);
    if (watches->failure)
        json_put_text(report, "gap", strerror(watches->failure));
    char go;
    return channel_send(report) == 0 && read(WORKER_CHANNEL_FD, &go, 1) == 1;
}

static struct watch_list set_watches(const struct probe *probe, const struct root *root,
                                     json_t *input)
{
    struct watch_list watches = {.root = root, .inotify = WORKER_INOTIFY_FD, .marks = json_array()};
    if (probe->watch)
        probe->watch(input, &watches);
    return watches;
}

static json_t *look(network_probe_runner *run_network, const struct probe *probe,
                    const struct probe_context *context, json_t *input)
{
    if (probe->network) {
        struct probe_run_outcome outcome = run_network(probe->network, context, input);
        return outcome.facts ? json_pack("{so}", "facts", outcome.facts)
                             : channel_failure(outcome.error_class, outcome.err.text);
    }
    struct error err;
    json_t *facts = probe->look(context, input, &err);
    if (facts)
        return json_pack("{so}", "facts", facts);
    return channel_failure(err.kind == ERROR_UNAVAILABLE ? "timeout" : "failed", err.text);
}

static json_t *watch_and_look(network_probe_runner *run_network, const struct probe *probe,
                              const struct probe_context *context, json_t *input)
{
    json_t *answer;
    struct watch_list watches = set_watches(probe, &context->root, input);
    if (report_watches(&watches)) {
        /* A name on the way may have changed before the agent heeded its watch. */
        struct watch_list again = set_watches(probe, &context->root, input);
        answer = look(run_network, probe, context, input);
        json_put_flag(answer, "moved", !json_equal(watches.marks, again.marks));
        json_decref(again.marks);
    } else {
        answer = channel_failure("failed", "the agent has stopped listening");
    }
    json_decref(watches.marks);
    return answer;
}

static json_t *answer_request(network_probe_runner *run_network, json_t *request)
{
    struct error err;
    const char *kind = json_get_text_or(request, "kind", "");
    const struct probe *probe = probe_find(kind);
    if (!probe) {
        error_set(&err,
                  "this agent (" MUSTER_VERSION ") does not know the kind \"%.64s\"; "
                  "upgrade it",
                  kind);
        return channel_failure("unsupported", err.text);
    }
    if (json_get_flag(request, "read_only") && probe->runs_commands &&
        probe->runs_commands(json_object_get(request, "input")))
        return channel_failure("refused", "this agent is --read-only, so it runs no commands");
    if (json_get_flag(request, "read_only") && probe->gives_content)
        return channel_failure("refused", "this agent is --read-only, so it gives no content");

    struct probe_context context = {
        .subcloud = json_get_text_or(request, "subcloud", ""),
        .host = json_get_text_or(request, "host", ""),
        .state = json_get_text(request, "state"),
        .deadline_ms = json_get_int(request, "deadline_ms", 0),
        .read_only = json_get_flag(request, "read_only"),
    };
    if ((probe->starts_programs && supervise_probe(context.deadline_ms, &err) < 0) ||
        root_init(&context.root, json_get_text_or(request, "root", ""), &err) < 0)
        return channel_failure("failed", err.text);
    json_t *answer =
        watch_and_look(run_network, probe, &context, json_object_get(request, "input"));
    root_fini(&context.root);
    return answer;
}

int look_serve(network_probe_runner *run_network, json_t *request)
{
    return channel_send(answer_request(run_network, request)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
