/* What the controller's adapters measure of themselves. They write it; /metrics reads it. */
#ifndef API_VITALS_H
#define API_VITALS_H
#include <stdbool.h>
#include <stddef.h>

#include "base/histogram.h"

#define RECEIVERS_MAX 8

struct receiver_vitals {
    char *name; /* Its URL without credentials. */
    bool failing;
    size_t queued;
    uint64_t delivered, failures, dropped;
};

struct vitals {
    struct histogram loop_lag;
    struct histogram commit_latency;
    uint64_t commit_failures;
    const struct receiver_vitals *receivers[RECEIVERS_MAX + 1]; /* NULL-terminated. */
};
#endif
