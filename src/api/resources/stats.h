/* What the controller's adapters measure of themselves. They write it; /metrics reads it. */
#ifndef API_RESOURCES_STATS_H
#define API_RESOURCES_STATS_H
#include <stdbool.h>
#include <stddef.h>

#include "base/histogram.h"

#define RECEIVERS_MAX 8

struct receiver_stats {
    char *name; /* Its URL without credentials. */
    bool failing;
    size_t queued;
    uint64_t delivered, failures, dropped;
};

enum datagram_fate {
    DATAGRAM_ACCEPTED,
    DATAGRAM_MALFORMED,
    DATAGRAM_UNKNOWN, /* Its key, host or network. */
    DATAGRAM_FORGED,
    DATAGRAM_REPLAYED, /* Or overtaken by a later one. */
};
#define DATAGRAM_FATE_COUNT 5

struct controller_stats {
    uint64_t datagrams[DATAGRAM_FATE_COUNT];
    struct histogram loop_lag;
    struct histogram commit_latency;
    uint64_t commit_failures;
    const struct receiver_stats *receivers[RECEIVERS_MAX + 1]; /* NULL-terminated. */
};
#endif
