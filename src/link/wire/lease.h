/* What the two ends of the link say about the lease under which a step is on trial. */
#ifndef LINK_WIRE_LEASE_H
#define LINK_WIRE_LEASE_H
#include <stdbool.h>

#define STEP_ID_LENGTH 32 /* In hex digits. */

#define LEASE_WORD_RENEWED "renewed"
#define LEASE_WORD_KEPT "kept"
#define LEASE_WORD_UNKNOWN "unknown"
#define LEASE_WORD_UNDOING "undoing"
#define LEASE_WORD_UNDONE "undone"
#define LEASE_WORD_UNDO_FAILED "undo-failed"

struct lease_request {
    const char *step;
    bool keep; /* End the trial. Else the lease is only renewed. */
};

struct lease_answer {
    const char *step;
    const char *state; /* One of the words above. */
    const char *error; /* Or NULL. */
};
#endif
