/* How much a sender may have on its way. Whatever it has handed to the kernel is ahead of its next
 * pulse, and kernels, relays and modems will hold minutes of a thin line's traffic. So it marks its
 * stream, and sends only as far beyond the last receipt as the line carries in about a second.
 * Does no I/O and reads no clock. */
#ifndef LINK_TRANSPORT_SEND_WINDOW_H
#define LINK_TRANSPORT_SEND_WINDOW_H
#include "base/duration.h"
#include "link/wire/frame.h"

struct send_window {
    uint64_t size;
    uint64_t sent, marked, received; /* Bytes so far. The owner adds to `sent`. */
    int64_t quickest_ms;             /* Of the round trips so far: the line with no queue. */
};

void send_window_init(struct send_window *window);
bool send_window_is_open(const struct send_window *window);
size_t send_window_part_bytes(const struct send_window *window);

/* Whether a mark is to be sent now. Ask after each frame and each receipt. */
bool send_window_mark(struct send_window *window, int64_t now_ms, struct pace_mark *mark);

/* A mark has come back. `is_needed` says that more waits to be sent. Returns false if the mark is
 * old, or was never sent. */
bool send_window_take_receipt(struct send_window *window, struct pace_mark mark, bool is_needed,
                              int64_t now_ms);
#endif
