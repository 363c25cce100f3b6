#include "core/draft/least_time.h"

#include "core/rollout/min_available.h"

static int64_t divide_up(int64_t total, size_t parts)
{
    return (total + (int64_t)parts - 1) / (int64_t)parts;
}

void workload_add(struct workload *load, int64_t lane_ms)
{
    if (lane_ms == 0)
        return;
    load->shortest_ms = load->lanes++ ? min_ms(load->shortest_ms, lane_ms) : lane_ms;
    load->longest_ms = max_ms(load->longest_ms, lane_ms);
    load->total_ms = min_ms(load->total_ms + lane_ms, DURATION_MAX_MS);
}

/* A lane cannot be split, so some slot must take its share of them one after another. */
int64_t workload_least_ms(const struct workload *load, size_t at_once)
{
    int64_t in_a_row_ms = divide_up((int64_t)load->lanes, at_once) * load->shortest_ms;
    return max_ms(max_ms(load->longest_ms, divide_up(load->total_ms, at_once)),
                  min_ms(in_a_row_ms, DURATION_MAX_MS));
}

/* Each turn of hosts but the first waits one delay, and each barrier adds a round of turns. */
int64_t lane_delays_ms(const struct core *core, const struct lane *lane, size_t hosts)
{
    const struct rollout *rollout = lane->rollout;
    struct headcount count = lane_headcount(core, lane);
    size_t at_once = rollout->stored.policy.hosts_at_once;
    if (count.minimum > 0) {
        size_t able = count.in_service + count.at_work;
        size_t spare = able > count.minimum ? able - count.minimum : 1;
        at_once = spare < at_once ? spare : at_once;
    }
    int64_t rounds = 1;
    for (size_t i = 0; i < rollout->task_count; i++)
        rounds += rollout->tasks[i].phase > 0;
    int64_t turns = rounds * divide_up((int64_t)hosts, at_once);
    return min_ms((turns - 1) * rollout->stored.policy.delay_ms, DURATION_MAX_MS);
}
