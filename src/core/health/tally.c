#include "core/health/tally.h"

#include "core/health/heartbeat.h"

bool host_counts_for_avoidance(const struct host *host, int64_t now_ms)
{
    const struct host_health *health = &host->health;
    bool hold_spent = health->hold_ends_ms && health->hold_ends_ms <= now_ms;
    return !health->failed && !hold_spent && !host->spec.locked;
}

unsigned host_tallies(const struct host *host, int64_t now_ms)
{
    if (!host->spec.key)
        return 0;
    const struct host_health *health = &host->health;
    struct host_hearing hearing = health_hearing(host);
    bool heard = health->heard_wall_ms != 0;
    bool answers = heard && hearing.silence == HEARING_GOOD;
    bool weak = hearing.silence >= HEARING_WEAK, missing = hearing.silence >= HEARING_MISSING;
    bool counts = host_counts_for_avoidance(host, now_ms);
    const bool belongs[TALLY_COUNT] = {
        [TALLY_JOINED] = true,
        [TALLY_ALIVE] = heard && hearing.silence < HEARING_LOST,
        [TALLY_STEADY] = answers && hearing.best_trouble < HEARING_MISSING,
        [TALLY_LINKED] = health->tracks[0].trouble < HEARING_MISSING && !missing,
        [TALLY_STRAGGLING] = hearing.worst_trouble >= HEARING_MISSING && (answers || counts),
        [TALLY_WEAK] = weak,
        [TALLY_MISSING] = missing,
        [TALLY_FRESH] = missing && !health->failed && !health->hold_ends_ms,
        [TALLY_WEAK_TOGETHER] = weak && counts,
        [TALLY_MISSING_TOGETHER] = missing && counts,
    };
    unsigned tallies = 0;
    for (size_t i = 0; i < TALLY_COUNT; i++)
        tallies |= (unsigned)belongs[i] << i;
    return tallies;
}

void tally_host(struct host *host, unsigned tallies)
{
    struct subcloud_health *overall = &host->subcloud->health;
    if (tallies == host->health.tallies)
        return;
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        overall->tallies[i] -= host->health.tallies >> i & 1;
        overall->tallies[i] += tallies >> i & 1;
    }
    host->health.tallies = tallies;
    index_set(&overall->missing_together, host, tallies & 1U << TALLY_MISSING_TOGETHER);
}
