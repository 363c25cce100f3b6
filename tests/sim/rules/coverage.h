/* What the seeds of a scenario have brought about between them. A random scenario requires that the
 * paths which it is for were taken, so that it cannot pass by doing nothing. */
#ifndef SIM_COVERAGE_H
#define SIM_COVERAGE_H
#include <stdbool.h>
#include <stddef.h>

struct world;

enum sight {
    SEEN_KEPT,
    SEEN_SOAK,
    SEEN_FAILURE_IN_SOAK,
    SEEN_LATER_WAVE,
    SEEN_POLLED_SOAK,
    SEEN_HOOK,
    SEEN_REBOOT,
    SEEN_OWN_UNDO,
    SEEN_CONTROLLERS_UNDO,
    SEEN_ROLLOUT_UNDO,
    SEEN_UNDO_REFUSED,
    SEEN_COPIES_NOT_SECURED,
    SEEN_LAPSE,
    SEEN_CALL_OFF,
    SEEN_LAST_SPARE_HOST,
    SEEN_ENFORCED_FIX,
    SEEN_HEALING,
    SEEN_BAD_CHANGE_STOPPED,
    SEEN_GOOD_CHANGE_COMPLETE,
    SIGHT_COUNT,
};

struct coverage {
    size_t counts[SIGHT_COUNT];
};

void coverage_note(const struct world *world, enum sight sight);

/* Print the counts. Returns whether each is at least `least`. */
bool coverage_report(const struct coverage *coverage, size_t least);
#endif
