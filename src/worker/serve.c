#include "worker/serve.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probes/table.h"
#include "probes/worker_protocol.h"
#include "sys/file.h"
#include "worker/channel.h"
#include "worker/fix.h"

/* Far more than the link can carry in one request. A longer one fails the task. */
#define REQUEST_BYTES_MAX (32 << 20)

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
          "Runs probes or a fix for muster-agent, which starts it. It is of no use by hand.\n",
          asked ? stdout : stderr);
    return asked ? EXIT_SUCCESS : 2;
}

/* Execute the full worker in this process, which keeps its descriptors. Returns only if that
 * fails. */
static int become_full_worker(char **argv)
{
    struct error err;
    char *program = xasprintf("%s" FULL_WORKER_SUFFIX, argv[0]);
    if (lseek(STDIN_FILENO, 0, SEEK_SET) == 0)
        execv(program, (char *const[]){program, argv[1], NULL});
    error_from_errno(&err, errno, "cannot start the agent's worker, %s", program);
    free(program);
    channel_send(channel_failure("failed", err.text));
    return EXIT_FAILURE;
}

static bool can_perform(const struct worker_variant *variant, enum worker_task task,
                        json_t *request)
{
    const char *kind = json_get_text_or(request, "kind", "");
    if (variant->is_full || task == WORKER_SETTLE ||
        (task == WORKER_FIX && text_equal(kind, "undo")))
        return true;
    const struct probe *probe = probe_find(kind);
    return probe && ((task == WORKER_PROBE && probe->look) || (task == WORKER_FIX && probe->fix));
}

static int perform(const struct worker_variant *variant, enum worker_task task, json_t *request)
{
    if (task == WORKER_FIX)
        return fix_serve(request);
    if (task == WORKER_SETTLE)
        return fix_settle(request);
    look_serve(variant->run_network_probe, request);
    return EXIT_SUCCESS;
}

int serve_agent(const struct worker_variant *variant, int argc, char **argv)
{
    int task = argc == 2 ? text_find(WORKER_TASK_OPTIONS, argv[1]) : -1;
    if (task < 0)
        return explain(argc == 2 ? argv[1] : NULL);

    struct error err;
    json_t *request = read_request(&err);
    if (!request) {
        channel_send(channel_failure("failed", err.text));
        return EXIT_FAILURE;
    }
    int status = can_perform(variant, (enum worker_task)task, request)
                     ? perform(variant, (enum worker_task)task, request)
                     : become_full_worker(argv);
    json_decref(request);
    return status;
}
