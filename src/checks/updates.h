/* The facts of the kind `updates`, which updates.c describes. */
#ifndef CHECKS_UPDATES_H
#define CHECKS_UPDATES_H

/* Facts and reasons name only the first few of a list, and count the rest. */
#define UPDATES_NAMED_MAX 5

#define UPDATES_HOLD_ADVICE "release the hold, or give the check `ignore_held: true`"
#endif
