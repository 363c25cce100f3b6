/* What an admitted agent's bytes say of it, and what they may cost. The core keeps the budget. */
#include "base/json_size.h"
#include "controller/agents_state.h"
#include "sys/clock.h"

#define MESSAGE_VALUES_MAX 32000
#define MESSAGE_DEPTH_MAX 32
#define OUTLINE_VALUES_MAX 1000
#define ECHO_IN_BULK_MS SECOND_MS

static int check_size(struct json_size size, struct error *err)
{
    if (size.values > MESSAGE_VALUES_MAX)
        return error_invalid(err, "it holds %s, and the limit is %s",
                             count_of(size.values, "JSON value").text,
                             count_text(MESSAGE_VALUES_MAX).text);
    if (size.depth > MESSAGE_DEPTH_MAX)
        return error_invalid(err, "it is nested %s deep, and the limit is %d",
                             count_of(size.depth, "level").text, MESSAGE_DEPTH_MAX);
    return 0;
}

/* Of a message that is too dear to parse, the outermost fields are read. That is enough to fail the
 * one check that it answers, and spares the link and the host's other checks. */
static int dispatch_outline(struct peer *peer, const struct message_handler *handlers,
                            const struct frame *frame, const struct error *excess,
                            struct error *err)
{
    struct buf outline = {0};
    json_outline(&outline, frame->payload, frame->length);
    size_t values = json_size_of_text(outline.data, outline.length).values;
    int rc;
    if (values > OUTLINE_VALUES_MAX) {
        rc = error_invalid(err, "bad frame: %s", excess->text);
    } else {
        peer->values += values;
        peer->excess = excess;
        rc = message_dispatch(handlers, &(struct frame){frame->type, outline.data, outline.length},
                              peer, err);
        peer->excess = NULL;
    }
    buf_fini(&outline);
    return rc;
}

int traffic_dispatch(struct peer *peer, const struct message_handler *handlers,
                     const struct frame *frame, struct error *err)
{
    struct error excess;
    struct json_size size = json_size_of_text(frame->payload, frame->length);
    if (check_size(size, &excess) < 0)
        return dispatch_outline(peer, handlers, frame, &excess, err);
    peer->values += size.values;
    return message_dispatch(handlers, frame, peer, err);
}

/* An agent that is not paced has its pulses stuck behind its bulk, and with them its request for an
 * echo. Unanswered, it would hang up and start again. */
static void echo_unasked(struct peer *peer, int64_t now_ms)
{
    if (channel_is_paced(peer->channel) || now_ms - peer->echoed_ms < ECHO_IN_BULK_MS)
        return;
    peer->echoed_ms = now_ms;
    channel_send_pulse(peer->channel, FRAME_ECHO, (struct pulse){0});
}

int64_t traffic_report(struct peer *peer)
{
    struct instant now = clock_now();
    struct channel_traffic seen = channel_take_traffic(peer->channel);
    const struct link_traffic traffic = {.bytes = seen.bytes,
                                         .frames = seen.frames,
                                         .values = peer->values,
                                         .busy_until_ms = seen.busy_until_ms};
    peer->values = 0;
    if (seen.is_bulk)
        echo_unasked(peer, now.mono_ms);
    fix_excuse_transit(peer, now);
    return link_carried(peer->agents->config.core, peer->id, &traffic, now);
}
