/* A stream of frames, read in pieces as a channel reads it, and the payload of each. */
#include "fuzz.h"
#include "link/wire/frame.h"
#include "link/wire/message.h"

static int on_goodbye(void *context, json_t *message, struct error *err)
{
    (void)context, (void)err;
    struct error sent, received;
    message_goodbye_error(message, &sent);
    json_t *again = message_goodbye(&sent);
    message_goodbye_error(again, &received);
    assert(received.kind == sent.kind && text_equal(received.text, sent.text));
    json_decref(again);
    return 0;
}

static void try_pulse(const struct frame *frame)
{
    struct error err = {0};
    struct pulse pulse;
    if (!succeeded(pulse_read(frame, &pulse, &err) == 0, &err))
        return;
    char again[PULSE_BYTES];
    pulse_write(again, pulse);
    assert(memcmp(again, frame->payload, sizeof(pulse.counter)) == 0);
    assert(again[PULSE_BYTES - 1] == (frame->payload[PULSE_BYTES - 1] & 1));
}

static void try_chunk(const struct frame *frame)
{
    struct error err = {0};
    struct chunk chunk;
    if (!succeeded(chunk_read(frame, &chunk, &err) == 0, &err))
        return;
    struct buf again = {0};
    chunk_write(&again, &chunk);
    assert(chunk.name.hex[DIGEST_HEX_LENGTH] == '\0');
    assert(again.length == frame->length && memcmp(again.data, frame->payload, again.length) == 0);
    buf_fini(&again);
}

static void try_payload(struct frame frame)
{
    static const struct message_handler handlers[] = {{"goodbye", on_goodbye}, {0}};
    struct error err = {0};
    char *exact = memcpy(xmalloc(frame.length), frame.payload, frame.length); /* For ASan. */
    frame.payload = exact;
    if (frame.type == FRAME_MESSAGE)
        succeeded(message_dispatch(handlers, &frame, NULL, &err) == 0, &err);
    else if (frame.type == FRAME_CHUNK)
        try_chunk(&frame);
    else
        try_pulse(&frame);
    free(exact);
}

void fuzz(struct input input)
{
    struct rng cuts = rng_of(input);
    struct buf arrived = {0}, rewritten = {0};
    struct error err = {0};
    for (size_t at = 0;;) {
        struct frame frame;
        int wanted =
            frame_read(arrived.data, arrived.length, FRAME_UNADMITTED_BYTES_MAX, &frame, &err);
        if (!succeeded(wanted >= 0, &err) || (wanted > 0 && at == input.length))
            break;
        if (wanted == 0) {
            try_payload(frame);
            frame_write(&rewritten, &frame);
            buf_truncate(&arrived, 0);
            /* It has asked for no byte of the next frame. */
            assert(rewritten.length == at && memcmp(rewritten.data, input.bytes, at) == 0);
            continue;
        }
        size_t left = input.length - at;
        size_t piece = next_piece(&cuts, (size_t)wanted < left ? (size_t)wanted : left);
        buf_add(&arrived, input.bytes + at, piece);
        at += piece;
    }
    buf_fini(&arrived);
    buf_fini(&rewritten);
}
