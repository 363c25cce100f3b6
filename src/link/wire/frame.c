#include "link/wire/frame.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#define PULSE_WANTS_ECHO 0x01
#define PART_IS_FIRST 0x01
#define PART_IS_LAST 0x02
#define PART_HEAD_BYTES 2

static void write_header(struct buf *out, uint8_t type, size_t payload_length)
{
    assert(payload_length <= FRAME_BYTES_MAX);
    uint32_t length = htobe32((uint32_t)payload_length);
    buf_add(out, &length, sizeof(length));
    buf_add(out, &type, sizeof(type));
}

void frame_write(struct buf *out, const struct frame *frame)
{
    write_header(out, frame->type, frame->length);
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

void part_write_frame(struct buf *out, const struct part *part)
{
    const uint8_t head[PART_HEAD_BYTES] = {
        (part->is_first ? PART_IS_FIRST : 0) | (part->is_last ? PART_IS_LAST : 0), part->type};
    write_header(out, FRAME_PART, sizeof(head) + part->length);
    buf_add(out, head, sizeof(head));
    buf_add(out, part->data, part->length);
}

int part_gather(struct buf *parts, size_t bytes_max, struct frame *frame, struct error *err)
{
    if (frame->length < PART_HEAD_BYTES)
        return error_invalid(err, "bad frame: a part has at least %d bytes, not %zu",
                             PART_HEAD_BYTES, frame->length);
    uint8_t flags = (uint8_t)frame->payload[0], type = (uint8_t)frame->payload[1];
    size_t length = frame->length - PART_HEAD_BYTES;
    if (flags & PART_IS_FIRST) /* The sender has withdrawn any frame that it had begun. */
        buf_fini(parts);
    if (parts->length + length > bytes_max)
        return error_invalid(err, "the parts of a frame are larger than the limit of %s",
                             count_of(bytes_max, "byte").text);
    buf_add(parts, frame->payload + PART_HEAD_BYTES, length);
    if (!(flags & PART_IS_LAST))
        return 0;
    *frame = (struct frame){type, parts->data, parts->length};
    return 1;
}

void mark_write(char out[MARK_BYTES], struct pace_mark mark)
{
    const uint64_t numbers[] = {htobe64(mark.position), htobe64((uint64_t)mark.sent_ms)};
    memcpy(out, numbers, sizeof(numbers));
}

int mark_read(const struct frame *frame, struct pace_mark *mark, struct error *err)
{
    if (frame->length < MARK_BYTES)
        return error_invalid(err, "bad frame: a mark has at least %d bytes, not %zu", MARK_BYTES,
                             frame->length);
    uint64_t numbers[2];
    memcpy(numbers, frame->payload, sizeof(numbers));
    *mark = (struct pace_mark){be64toh(numbers[0]), (int64_t)be64toh(numbers[1])};
    return 0;
}
