/* The least time that a rollout can take: its delays and soaks, with fixes that take no time. */
#ifndef CORE_DRAFT_LEAST_TIME_H
#define CORE_DRAFT_LEAST_TIME_H
#include "core/model/rollout.h"

/* Lanes that share a limit on how many of them run at once. {0} has none. */
struct workload {
    size_t lanes; /* That take any time. */
    int64_t total_ms, shortest_ms, longest_ms;
};

void workload_add(struct workload *load, int64_t lane_ms);
int64_t workload_least_ms(const struct workload *load, size_t at_once);

/* The delays of a lane in which this many hosts are fixed. */
int64_t lane_delays_ms(const struct core *core, const struct lane *lane, size_t hosts);
#endif
