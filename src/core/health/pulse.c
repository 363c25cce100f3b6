#include "core/health/pulse.h"

#define HISTORY_PERIODS 16 /* The bits of track.history. */
#define LOSSY_BELOW 8      /* With fewer pulses in the history, the track is weak. */
#define HEALTHY_FROM 12    /* It is good again from this many, so that it does not flap. */
#define RECOVERY_PERIODS 3 /* Without a missed pulse, to end an outage. */

void track_restart(struct track *track, int64_t from_ms)
{
    track->heard_ms = track->run_began_ms = from_ms;
    track->history = UINT16_MAX;
    track->periods = 0;
}

/* Shift in `missed` empty periods and one with a pulse. */
static void add_to_history(struct track *track, int64_t missed)
{
    int64_t shift = min_ms(missed + 1, HISTORY_PERIODS);
    track->history = (uint16_t)((uint32_t)track->history << shift | 1);
    track->periods = (uint8_t)min_ms(track->periods + shift, HISTORY_PERIODS);
}

static enum hearing trouble_after_pulse(const struct track *track, int64_t period_ms)
{
    int received = __builtin_popcount(track->history);
    /* By time and not by count: pulses that were held up arrive in a burst, which proves little. */
    bool good_run =
        track->heard_ms - track->run_began_ms >= RECOVERY_PERIODS * period_ms - period_ms / 2;
    if (track->trouble >= HEARING_MISSING && !good_run && track->periods < HISTORY_PERIODS)
        return track->trouble;
    if (received < LOSSY_BELOW || (track->trouble != HEARING_GOOD && received < HEALTHY_FROM))
        return HEARING_WEAK;
    return HEARING_GOOD;
}

void track_hear(struct track *track, const struct heartbeat_spec *spec, int64_t now_ms)
{
    int64_t gap_ms = now_ms - track->heard_ms;
    if (track->silence >= HEARING_MISSING || gap_ms < 0) {
        track_restart(track, now_ms);
    } else {
        int64_t missed = max_ms((gap_ms + spec->period_ms / 4) / spec->period_ms - 1, 0);
        add_to_history(track, missed);
        if (missed > 0)
            track->run_began_ms = now_ms;
        track->heard_ms = now_ms;
        track->trouble = trouble_after_pulse(track, spec->period_ms);
    }
    track->silence = HEARING_GOOD;
}

static int64_t threshold_ms(const struct heartbeat_spec *spec, enum hearing silence)
{
    int64_t period_ms = spec->period_ms, missing_ms = spec->degrade_after * period_ms;
    if (silence == HEARING_LOST)
        return spec->fail_after * period_ms;
    if (silence == HEARING_MISSING)
        return missing_ms;
    /* Hosts that stop at one moment were last heard up to a period apart. When the first is
     * missing, the others must already be weak, or one outage would look like several. */
    return max_ms(missing_ms - period_ms * 3 / 2, period_ms * 3 / 2);
}

int64_t track_listen(struct track *track, const struct heartbeat_spec *spec, int64_t now_ms)
{
    while (track->silence < HEARING_LOST) {
        enum hearing worse = (enum hearing)(track->silence + 1);
        int64_t at_ms = track->heard_ms + threshold_ms(spec, worse);
        if (now_ms < at_ms)
            return at_ms;
        track->silence = worse;
        if (worse >= HEARING_MISSING && worse > track->trouble)
            track->trouble = worse;
    }
    return NEVER;
}

bool track_is_returning(const struct track *track)
{
    return track->trouble >= HEARING_MISSING && track->silence == HEARING_GOOD &&
           track->heard_ms > track->run_began_ms;
}
