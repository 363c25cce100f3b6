#include "pure/lease.h"

/* How often in one lease the leader extends it, and a standby looks at it. The leader can miss
 * several extensions and still lead, and a standby sees an expiry soon after it happens. */
#define EXTENSIONS_PER_LEASE 6
#define LOOKS_PER_LEASE 24

int64_t lease_pause_ms(const struct lease *lease)
{
    return min_ms(lease->duration_ms, LEASE_DEFAULT_MS) /
           (lease->epoch ? EXTENSIONS_PER_LEASE : LOOKS_PER_LEASE);
}

bool lease_look(struct lease *lease, const struct lease_row *row, int64_t now_ms)
{
    if (!lease->watching || row->beat != lease->seen.beat)
        lease->seen_ms = now_ms;
    lease->watching = true;
    lease->seen = *row;
    /* The holder is an earlier run of ours, which has ended; or this run, if the answer to its
     * request for the lease was lost. */
    if (text_equal(row->holder, lease->name))
        return true;
    lease->took_over = *row->holder != '\0';
    return !*row->holder || now_ms - lease->seen_ms >= row->duration_ms;
}

void lease_granted(struct lease *lease, int64_t epoch, int64_t sent_ms)
{
    lease->epoch = epoch;
    lease->good_until_ms = sent_ms + lease->duration_ms - lease->duration_ms / EXTENSIONS_PER_LEASE;
    lease->watching = false;
}

void lease_denied(struct lease *lease)
{
    lease->epoch = 0;
    lease->watching = false;
}

/* The leader may be cut off from the database too, so it gets its full time once that is back. */
void lease_unreachable(struct lease *lease)
{
    lease->watching = false;
}

bool lease_is_ours(const struct lease *lease, int64_t now_ms)
{
    return lease->epoch && now_ms < lease->good_until_ms;
}

bool lease_is_overdue(const struct lease *lease, int64_t now_ms)
{
    return lease->watching && now_ms - lease->seen_ms >= lease->seen.duration_ms / 3;
}
