/* What the core remembers of a host's connections from one to the next. {0} is no history. */
#ifndef CORE_LINK_HISTORY_H
#define CORE_LINK_HISTORY_H
#include <stdint.h>

struct link_history {
    int64_t paid_off_us; /* When the work that its agent has caused is within its budget again. */

    uint64_t losses; /* Connections in a row that ended soon after they began. */
    int64_t lost_ms; /* When the last of them ended... */
    char *why;       /* ...and why. */
};
#endif
