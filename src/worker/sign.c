#include "worker/sign.h"

#include <poll.h>
#include <unistd.h>

#include "probes/worker_protocol.h"
#include "sys/clock.h"
#include "worker/channel.h"

static int read_line(int64_t deadline_ms, struct buf *line, struct error *err)
{
    while (line->length == 0 || line->data[line->length - 1] != '\n') {
        struct pollfd channel = {.fd = WORKER_CHANNEL_FD, .events = POLLIN};
        int64_t left_ms = deadline_ms - clock_mono_ms();
        if (left_ms <= 0)
            return error_set(err, "the controller sent no certificate before the deadline");
        if (poll(&channel, 1, (int)min_ms(left_ms, MINUTE_MS)) <= 0)
            continue;
        char chunk[4096];
        ssize_t got = read(WORKER_CHANNEL_FD, chunk, sizeof(chunk));
        if (got <= 0 || line->length > WORKER_LINE_BYTES_MAX)
            return error_set(err, "the agent passed on no certificate");
        buf_add(line, chunk, (size_t)got);
    }
    return 0;
}

char *sign_through_agent(const struct fix_context *context, const char *request, struct error *err)
{
    /* If the agent has gone, the reading finds out. */
    channel_send(json_pack("{ss}", "csr", request));

    struct buf line = {0};
    json_t *answer = read_line(context->host.deadline_ms, &line, err) == 0
                         ? json_parse(line.data, line.length, err)
                         : NULL;
    char *certificate = xstrdup(json_get_text(answer, "certificate"));
    if (answer && !certificate)
        error_set(err, "the controller refused to sign: %.500s",
                  json_get_text_or(answer, "error", "it gave no reason"));
    json_decref(answer);
    buf_fini(&line);
    return certificate;
}
