/* The unit of the agent link: a payload's length, its type, and the payload. Does no I/O.
 * docs/internals/protocol.md is the specification of everything in this folder. */
#ifndef LINK_WIRE_FRAME_H
#define LINK_WIRE_FRAME_H
#include "base/buf.h"
#include "base/digest.h"
#include "base/text.h"

#define FRAME_HEADER_BYTES 5

/* A payload is kept whole in memory. A longer one gets a goodbye that names the limit, and a probe
 * or facts that would not fit become a probe error. */
#define FRAME_BYTES_MAX (2U << 20)

/* The bound for a client that has not been admitted, and so may be anybody. A join fits in it. */
#define FRAME_UNADMITTED_BYTES_MAX 8192U

enum frame_type {
    FRAME_MESSAGE = 1,
    FRAME_PULSE = 2,
    FRAME_ECHO = 3,
    FRAME_CHUNK = 4,
    FRAME_PART = 5, /* These three only once both ends have said "paced". */
    FRAME_MARK = 6,
    FRAME_RECEIPT = 7,
};

struct frame {
    uint8_t type; /* Perhaps one that this release does not know. */
    const char *payload;
    size_t length;
};

struct pulse {
    uint64_t counter;
    bool wants_echo;
};

void frame_write(struct buf *out, const struct frame *frame);

/* Look at the first `length` bytes of a frame. Returns how many more to read before looking again;
 * 0 with *frame filled in; or -1 if the header announces a payload above `bytes_max`. */
int frame_read(const char *data, size_t length, size_t bytes_max, struct frame *frame,
               struct error *err);

/* The payload of FRAME_PULSE and of FRAME_ECHO. */
#define PULSE_BYTES 9
void pulse_write(char out[PULSE_BYTES], struct pulse pulse);
int pulse_read(const struct frame *frame, struct pulse *pulse, struct error *err);

/* The payload of FRAME_CHUNK: part of a stored file. The bound keeps small what the controller
 * reads and queues for each fetch. */
#define CHUNK_BYTES_MAX (256U << 10)
struct chunk {
    struct digest name;
    uint64_t file_size;
    uint64_t offset;
    const char *data;
    size_t length;
};
void chunk_write(struct buf *out, const struct chunk *chunk);
int chunk_read(const struct frame *frame, struct chunk *chunk, struct error *err);

/* The payload of FRAME_PART: a piece of a large frame, so that others can pass it. */
struct part {
    bool is_first, is_last;
    uint8_t type; /* Of the large frame. */
    const char *data;
    size_t length;
};
void part_write_frame(struct buf *out, const struct part *part);

/* Add a FRAME_PART to `parts`, which holds the earlier ones. Returns 1 with *frame replaced by the
 * whole, which lies in `parts`; 0 if more are to come; or -1. */
int part_gather(struct buf *parts, size_t bytes_max, struct frame *frame, struct error *err);

/* The payload of FRAME_MARK, which comes back unchanged in a FRAME_RECEIPT. */
#define MARK_BYTES 16
struct pace_mark {
    uint64_t position;
    int64_t sent_ms;
};
void mark_write(char out[MARK_BYTES], struct pace_mark mark);
int mark_read(const struct frame *frame, struct pace_mark *mark, struct error *err);
#endif
