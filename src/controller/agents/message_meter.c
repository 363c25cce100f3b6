#include "controller/agents/message_meter.h"

#include "base/json_size.h"

/* Parsing takes the loop's time and much memory for each value. A message beyond these two bounds
 * is cut to its outline, and one whose outline is beyond the third ends the connection. */
#define MESSAGE_VALUES_MAX 32000
#define MESSAGE_DEPTH_MAX 32
#define OUTLINE_VALUES_MAX 1000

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

static int dispatch_outline(struct message_meter *meter, const struct message_handler *handlers,
                            const struct frame *frame, void *context, const struct error *excess,
                            struct error *err)
{
    struct buf outline = {0};
    json_outline(&outline, frame->payload, frame->length);
    size_t values = json_size_of_text(outline.data, outline.length).values;
    int rc;
    if (values > OUTLINE_VALUES_MAX) {
        rc = error_invalid(err, "bad frame: %s", excess->text);
    } else {
        meter->values += values;
        meter->excess = excess;
        rc = message_dispatch(handlers, &(struct frame){frame->type, outline.data, outline.length},
                              context, err);
        meter->excess = NULL;
    }
    buf_fini(&outline);
    return rc;
}

int message_meter_dispatch(struct message_meter *meter, const struct message_handler *handlers,
                           const struct frame *frame, void *context, struct error *err)
{
    struct error excess;
    struct json_size size = json_size_of_text(frame->payload, frame->length);
    if (check_size(size, &excess) < 0)
        return dispatch_outline(meter, handlers, frame, context, &excess, err);
    meter->values += size.values;
    return message_dispatch(handlers, frame, context, err);
}
