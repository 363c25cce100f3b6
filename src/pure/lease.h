/* Which of the controllers that share a database leads. The leader raises a counter there; one that
 * sees it stand still for the lease's duration takes over. The leader stops acting sooner, counting
 * from when it sent its last renewal. Each side needs only its own monotonic clock, and should even
 * that fail, the epoch keeps a former leader from storing anything. */
#ifndef PURE_LEASE_H
#define PURE_LEASE_H
#include "base/duration.h"

#define LEASE_DEFAULT_MS (6 * SECOND_MS)
#define LEASE_MIN_MS SECOND_MS
#define LEASE_MAX_MS MINUTE_MS
#define LEASE_NAME_LENGTH 16

/* As the database has it. */
struct lease_row {
    int64_t epoch;                      /* Rises with each taking. */
    int64_t beat;                       /* Rises with each change. */
    char holder[LEASE_NAME_LENGTH + 1]; /* Empty if it was given up. */
    int64_t duration_ms;
};

/* One controller's side. No two that run at the same time may have the same name. */
struct lease {
    char name[LEASE_NAME_LENGTH + 1];
    int64_t duration_ms;

    int64_t epoch; /* Under which we lead or led; 0 if another does. */
    int64_t good_until_ms;

    bool took_over; /* The last holder other than us did not give it up. */
    bool watching;  /* `seen` has stood since `seen_ms`, and every look since has succeeded. */
    struct lease_row seen;
    int64_t seen_ms;
};

/* How long to rest between two renewals, or two looks. */
int64_t lease_pause_ms(const struct lease *lease);

/* The row was read; `now_ms` is from after that. Returns whether to try to take it. */
bool lease_look(struct lease *lease, const struct lease_row *row, int64_t now_ms);

/* The database took or renewed it. `sent_ms` is from before it was asked. */
void lease_granted(struct lease *lease, int64_t epoch, int64_t sent_ms);
void lease_denied(struct lease *lease);
void lease_unreachable(struct lease *lease);

bool lease_is_held(const struct lease *lease, int64_t now_ms);

/* Whether the leader is so late that we are likely to take over. */
bool lease_is_overdue(const struct lease *lease, int64_t now_ms);
#endif
