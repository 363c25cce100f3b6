/* What the controller's adapters measure of themselves. They write these figures, and /metrics
 * reads them. */
#ifndef API_RESOURCES_STATS_H
#define API_RESOURCES_STATS_H
#include <stdbool.h>
#include <stddef.h>

#include "base/histogram.h"

/* The most Alertmanagers that the controller takes. Each has its own queue and its own series. */
#define RECEIVERS_MAX 8

struct receiver_stats {
    char *name; /* The Alertmanager's URL, without credentials. */
    bool failing;
    size_t queued;
    uint64_t delivered, failures, dropped;
};

enum datagram_result {
    DATAGRAM_ACCEPTED,
    DATAGRAM_MALFORMED,
    DATAGRAM_UNKNOWN, /* Its key, host or network is not known. */
    DATAGRAM_FORGED,
    DATAGRAM_REPLAYED, /* It came before, or a later one overtook it. */
};
#define DATAGRAM_RESULT_COUNT 5

struct controller_stats {
    uint64_t datagrams[DATAGRAM_RESULT_COUNT];
    struct histogram loop_lag;
    struct histogram commit_latency;
    uint64_t commit_failures;
    const struct receiver_stats *receivers[RECEIVERS_MAX + 1]; /* NULL-terminated. */
};
#endif
