#include "link/frame.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#define PULSE_WANTS_ECHO 0x01

void frame_write(struct buf *out, const struct frame *frame)
{
    assert(frame->length <= FRAME_BYTES_MAX);
    uint32_t length = htobe32((uint32_t)frame->length);
    buf_add(out, &length, sizeof(length));
    buf_add(out, &frame->type, sizeof(frame->type));
    buf_add(out, frame->payload, frame->length);
}

int frame_read(const char *data, size_t length, size_t bytes_max, struct frame *frame,
               struct error *err)
{
    if (length < FRAME_HEADER_BYTES)
        return (int)(FRAME_HEADER_BYTES - length);

    uint32_t announced;
    memcpy(&announced, data, sizeof(announced));
    announced = be32toh(announced);
    if (announced > bytes_max)
        return error_invalid(err, "a frame of %s is larger than the limit of %s",
                             count_of(announced, "byte").text, count_of(bytes_max, "byte").text);
    if (length - FRAME_HEADER_BYTES < announced)
        return (int)(announced - (length - FRAME_HEADER_BYTES));

    *frame = (struct frame){.type = (uint8_t)data[sizeof(announced)],
                            .payload = data + FRAME_HEADER_BYTES,
                            .length = announced};
    return 0;
}

void pulse_write(char out[PULSE_BYTES], struct pulse pulse)
{
    uint64_t counter = htobe64(pulse.counter);
    memcpy(out, &counter, sizeof(counter));
    out[sizeof(counter)] = pulse.wants_echo ? PULSE_WANTS_ECHO : 0;
}

int pulse_read(const struct frame *frame, struct pulse *pulse, struct error *err)
{
    if (frame->length < PULSE_BYTES)
        return error_invalid(err, "bad frame: a pulse has at least %d bytes, not %zu", PULSE_BYTES,
                             frame->length);
    uint64_t counter;
    memcpy(&counter, frame->payload, sizeof(counter));
    pulse->counter = be64toh(counter);
    pulse->wants_echo = frame->payload[sizeof(counter)] & PULSE_WANTS_ECHO;
    return 0;
}

void chunk_write(struct buf *out, const struct chunk *chunk)
{
    const uint64_t numbers[] = {htobe64(chunk->file_size), htobe64(chunk->offset)};
    buf_add(out, chunk->name.hex, DIGEST_HEX_LENGTH);
    buf_add(out, numbers, sizeof(numbers));
    buf_add(out, chunk->data, chunk->length);
}

int chunk_read(const struct frame *frame, struct chunk *chunk, struct error *err)
{
    uint64_t numbers[2];
    const size_t head_bytes = DIGEST_HEX_LENGTH + sizeof(numbers);
    if (frame->length < head_bytes)
        return error_invalid(err, "bad frame: a chunk has at least %zu bytes, not %zu", head_bytes,
                             frame->length);
    memcpy(numbers, frame->payload + DIGEST_HEX_LENGTH, sizeof(numbers));
    *chunk = (struct chunk){.file_size = be64toh(numbers[0]),
                            .offset = be64toh(numbers[1]),
                            .data = frame->payload + head_bytes,
                            .length = frame->length - head_bytes};
    memcpy(chunk->name.hex, frame->payload, DIGEST_HEX_LENGTH);
    return 0;
}
