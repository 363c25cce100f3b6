/* Which of the controllers that share a database leads. The leader raises a counter there; one that
 * sees it stand still for the lease's duration takes over. The leader stops acting sooner, counting
 * from when it sent its last extension. Each side needs only its own monotonic clock, and should
 * even that fail, the epoch keeps a former leader from storing anything. */
#ifndef PURE_LEASE_H
#define PURE_LEASE_H
#include "base/duration.h"

/* The lease's duration, and the range of `--lease`. A standby waits this long for a silent
 * leader. */
#define LEASE_DEFAULT_MS (6 * SECOND_MS)
#define LEASE_MIN_MS SECOND_MS
#define LEASE_MAX_MS MINUTE_MS

#define LEASE_NAME_LENGTH 16

/* The lease as the database has it. */
struct lease_row {
    int64_t epoch;                      /* Rises each time the lease is taken. */
    int64_t beat;                       /* Rises with each change. */
    char holder[LEASE_NAME_LENGTH + 1]; /* Empty if the lease was given up. */
    int64_t duration_ms;
};

/* One controller's view of the lease. Controllers that run at the same time need different
 * names. */
struct lease {
    char name[LEASE_NAME_LENGTH + 1];
    int64_t duration_ms;

    int64_t epoch; /* The epoch under which we lead or led; 0 if another controller leads. */
    int64_t good_until_ms; /* We may act as the leader until then. */

    bool took_over; /* The last holder other than us did not give it up. */
    bool watching;  /* `seen` has stood since `seen_ms`, and every look since has succeeded. */
    struct lease_row seen;
    int64_t seen_ms;
};

/* How long to pause between two extensions of the lease, or a standby's two looks at it. */
int64_t lease_pause_ms(const struct lease *lease);

/* Take in a reading of the row; `now_ms` is from after it. Returns whether to try to take the
 * lease. */
bool lease_look(struct lease *lease, const struct lease_row *row, int64_t now_ms);

/* The database has granted or extended the lease. `sent_ms` is from before it was asked. */
void lease_granted(struct lease *lease, int64_t epoch, int64_t sent_ms);

/* The database has refused: the lease is another controller's. */
void lease_denied(struct lease *lease);

/* The database could not be asked. */
void lease_unreachable(struct lease *lease);

/* Whether this controller may act as the leader now. */
bool lease_is_ours(const struct lease *lease, int64_t now_ms);

/* Whether the leader is so late that we are likely to take over. */
bool lease_is_overdue(const struct lease *lease, int64_t now_ms);
#endif
