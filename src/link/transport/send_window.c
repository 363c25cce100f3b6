#include "link/transport/send_window.h"

/* The window's size follows the speed of the line. The least keeps a thin line busy, and the most
 * bounds what is ahead of a pulse if a fast line slows down. The rest waits in the outbox. */
#define SIZE_MIN_BYTES 4096
#define SIZE_FIRST_BYTES 8192
#define SIZE_MAX_BYTES 262144

/* A part is about one TLS record at most, so that a small frame never waits behind more. */
#define PART_BYTES_MAX 16384

/* The window grows or shrinks according to how much slower a round trip is than the quickest. */
#define GROW_BELOW_MS 250
#define SHRINK_ABOVE_MS 750

void send_window_init(struct send_window *window)
{
    *window = (struct send_window){.size = SIZE_FIRST_BYTES, .quickest_ms = NEVER};
}

bool send_window_is_open(const struct send_window *window)
{
    return window->sent - window->received < window->size;
}

size_t send_window_part_bytes(const struct send_window *window)
{
    return window->size / 2 < PART_BYTES_MAX ? (size_t)window->size / 2 : PART_BYTES_MAX;
}

bool send_window_mark(struct send_window *window, int64_t now_ms, struct pace_mark *mark)
{
    if (window->sent - window->marked < send_window_part_bytes(window))
        return false;
    window->marked = window->sent;
    *mark = (struct pace_mark){.position = window->sent, .sent_ms = now_ms};
    return true;
}

bool send_window_take_receipt(struct send_window *window, struct pace_mark mark, bool is_needed,
                              int64_t now_ms)
{
    if (mark.position <= window->received || mark.position > window->marked || mark.sent_ms < 0 ||
        mark.sent_ms > now_ms)
        return false;
    uint64_t arrived = mark.position - window->received, size = window->size;
    window->received = mark.position;
    window->quickest_ms = min_ms(window->quickest_ms, now_ms - mark.sent_ms);

    /* In one round trip the window doubles or halves. It grows only while more waits to be sent,
     * since a trickle shows nothing of what the line can take. */
    int64_t queued_ms = now_ms - mark.sent_ms - window->quickest_ms;
    if (queued_ms < GROW_BELOW_MS && is_needed)
        window->size = size + arrived < SIZE_MAX_BYTES ? size + arrived : SIZE_MAX_BYTES;
    else if (queued_ms > SHRINK_ABOVE_MS)
        window->size = size > SIZE_MIN_BYTES + arrived / 2 ? size - arrived / 2 : SIZE_MIN_BYTES;
    return true;
}
