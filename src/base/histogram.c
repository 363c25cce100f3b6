#include "base/histogram.h"

const int64_t histogram_bounds_ms[] = {1, 5, 10, 25, 50, 100, 250, 1000, 5000, 30000};

void histogram_add(struct histogram *histogram, int64_t duration_ms)
{
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        histogram->within[i] += duration_ms <= histogram_bounds_ms[i];
    histogram->count++;
    histogram->sum_ms += duration_ms;
    if (duration_ms > histogram->longest_ms)
        histogram->longest_ms = duration_ms;
}
