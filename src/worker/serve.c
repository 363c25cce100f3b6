#include "worker/serve.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probes/worker_protocol.h"
#include "sys/file.h"
#include "worker/fix.h"
#include "worker/supervise.h"

#define REQUEST_BYTES_MAX (32 << 20)
#define FULL_WORKER_SUFFIX "-full"

/* Takes over `message`. */
static int send_line(json_t *message)
{
    struct buf line = {0};
    json_write(&line, message);
    buf_add_char(&line, '\n');
    int rc = fd_write_all(WORKER_CHANNEL_FD, line.data, line.length);
    buf_fini(&line);
    json_decref(message);
    return rc;
}

/* Returns whether the agent is ready for us to look. */
static bool report_trail(const struct trail *trail)
{
    json_t *report = json_pack("{sO}", "marks", trail->marks);
    if (trail->failure)
        json_put_text(report, "gap", strerror(trail->failure));
    char go;
    return send_line(report) == 0 && read(WORKER_CHANNEL_FD, &go, 1) == 1;
}

static struct trail lay_trail(const struct probe *probe, const struct root *root, json_t *input)
{
    struct trail trail = {.root = root, .inotify = WORKER_INOTIFY_FD, .marks = json_array()};
    if (probe->watch)
        probe->watch(input, &trail);
    return trail;
}

static json_t *failure(const char *error_class, const char *text)
{
    return json_pack("{ssso}", "error_class", error_class, "error", json_text(text));
}

static json_t *look(const struct repertoire *repertoire, const struct probe *probe,
                    const struct probe_context *context, json_t *input)
{
    if (probe->network) {
        struct inquiry_outcome outcome = repertoire->inquire(probe->network, context, input);
        return outcome.facts ? json_pack("{so}", "facts", outcome.facts)
                             : failure(outcome.error_class, outcome.err.text);
    }
    struct error err;
    json_t *facts = probe->look(context, input, &err);
    if (facts)
        return json_pack("{so}", "facts", facts);
    return failure(err.kind == ERROR_UNAVAILABLE ? "timeout" : "failed", err.text);
}

static json_t *watch_and_look(const struct repertoire *repertoire, const struct probe *probe,
                              const struct probe_context *context, json_t *input)
{
    json_t *answer;
    struct trail trail = lay_trail(probe, &context->root, input);
    if (report_trail(&trail)) {
        /* A name on the way may have changed before the agent heeded its watch. */
        struct trail again = lay_trail(probe, &context->root, input);
        answer = look(repertoire, probe, context, input);
        json_put_flag(answer, "moved", !json_equal(trail.marks, again.marks));
        json_decref(again.marks);
    } else {
        answer = failure("failed", "the agent has stopped listening");
    }
    json_decref(trail.marks);
    return answer;
}

static json_t *serve_probe(const struct repertoire *repertoire, json_t *request)
{
    struct error err;
    const char *kind = json_get_text_or(request, "kind", "");
    const struct probe *probe = repertoire->find(kind);
    if (!probe) {
        error_set(&err,
                  "this agent (" MUSTER_VERSION ") does not know the kind \"%.64s\"; "
                  "upgrade it",
                  kind);
        return failure("unsupported", err.text);
    }
    if (json_get_flag(request, "read_only") && probe->runs_commands &&
        probe->runs_commands(json_object_get(request, "input")))
        return failure("refused", "this agent is --read-only, so it runs no commands");

    struct probe_context context = {
        .subcloud = json_get_text_or(request, "subcloud", ""),
        .host = json_get_text_or(request, "host", ""),
        .state = json_get_text(request, "state"),
        .deadline_ms = json_get_int(request, "deadline_ms", 0),
    };
    if ((probe->starts_programs && supervise_probe(context.deadline_ms, &err) < 0) ||
        root_init(&context.root, json_get_text_or(request, "root", ""), &err) < 0)
        return failure("failed", err.text);
    json_t *answer = watch_and_look(repertoire, probe, &context, json_object_get(request, "input"));
    root_fini(&context.root);
    return answer;
}

static json_t *read_request(struct error *err)
{
    struct buf text = {0};
    json_t *request = fd_read_all(STDIN_FILENO, REQUEST_BYTES_MAX, &text, err) < 0
                          ? NULL
                          : json_parse(text.data, text.length, err);
    buf_fini(&text);
    return request;
}

static int explain(const char *option)
{
    if (text_equal(option, "--version")) {
        puts(WORKER_PROGRAM " " MUSTER_VERSION);
        return EXIT_SUCCESS;
    }
    bool asked = text_equal(option, "--help");
    fputs("Usage: " WORKER_PROGRAM " --probe | --fix | --settle\n"
          "Runs one probe or fix for muster-agent, which starts it. It is of no use by hand.\n",
          asked ? stdout : stderr);
    return asked ? EXIT_SUCCESS : 2;
}

/* The process stays the same, with its descriptors. Returns only if it cannot be done. */
static int become_full_worker(char **argv)
{
    struct error err;
    char *program = xasprintf("%s" FULL_WORKER_SUFFIX, argv[0]);
    if (lseek(STDIN_FILENO, 0, SEEK_SET) == 0)
        execv(program, (char *const[]){program, argv[1], NULL});
    error_from_errno(&err, errno, "cannot start the agent's worker, %s", program);
    free(program);
    send_line(failure("failed", err.text));
    return EXIT_FAILURE;
}

static bool can_perform(const struct repertoire *repertoire, enum worker_task task, json_t *request)
{
    if (repertoire->is_full)
        return true;
    const struct probe *probe = repertoire->find(json_get_text_or(request, "kind", ""));
    return probe && (task == WORKER_PROBE || (task == WORKER_FIX && probe->fix));
}

static int perform(const struct repertoire *repertoire, enum worker_task task, json_t *request)
{
    if (task == WORKER_FIX)
        return fix_serve(repertoire, request, send_line);
    if (task == WORKER_SETTLE)
        return fix_settle(repertoire, request, send_line);
    return send_line(serve_probe(repertoire, request)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int serve_agent(const struct repertoire *repertoire, int argc, char **argv)
{
    int task = argc == 2 ? text_find(WORKER_TASK_OPTIONS, argv[1]) : -1;
    if (task < 0)
        return explain(argc == 2 ? argv[1] : NULL);
    json_setup();

    struct error err;
    json_t *request = read_request(&err);
    if (!request) {
        send_line(failure("failed", err.text));
        return EXIT_FAILURE;
    }
    int status = can_perform(repertoire, (enum worker_task)task, request)
                     ? perform(repertoire, (enum worker_task)task, request)
                     : become_full_worker(argv);
    json_decref(request);
    return status;
}
