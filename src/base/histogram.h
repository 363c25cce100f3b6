/* Counts durations into fixed buckets, for metrics. {0} is an empty histogram. */
#ifndef BASE_HISTOGRAM_H
#define BASE_HISTOGRAM_H
#include <stdint.h>

#define HISTOGRAM_BUCKETS 10
extern const int64_t histogram_bounds_ms[HISTOGRAM_BUCKETS];

struct histogram {
    uint64_t within[HISTOGRAM_BUCKETS]; /* How many took at most each bound. */
    uint64_t count;
    int64_t sum_ms, longest_ms;
};

void histogram_add(struct histogram *histogram, int64_t duration_ms);
#endif
