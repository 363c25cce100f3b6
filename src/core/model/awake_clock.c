#include "core/model/awake_clock.h"

/* An ordinary turn of the loop may be this late, and count as awake. */
#define LATENESS_ALLOWED_MS 50

#define STALL_MS SECOND_MS              /* To wake this late is a stall. */
#define BRIEFLY_AWAY_MS (2 * MINUTE_MS) /* After longer, agents may have slowed their redials. */

int64_t awake_now_ms(const struct awake_clock *clock, int64_t mono_ms)
{
    int64_t awake_until_ms = min_ms(mono_ms, clock->wake_ms + LATENESS_ALLOWED_MS);
    return clock->clock_ms + awake_until_ms - clock->ran_ms;
}

void awake_sleep(struct awake_clock *clock, int64_t mono_ms, int64_t wake_ms)
{
    clock->clock_ms = awake_now_ms(clock, mono_ms);
    clock->ran_ms = mono_ms;
    clock->wake_ms = wake_ms;
}

int64_t awake_notice_stall(struct awake_clock *clock, int64_t mono_ms)
{
    if (mono_ms - clock->wake_ms < STALL_MS)
        return 0;
    int64_t away_ms = mono_ms - clock->ran_ms;
    awake_sleep(clock, mono_ms, mono_ms);
    clock->stalled_ms = mono_ms;
    clock->stall_length_ms = away_ms;
    return away_ms;
}

int64_t redial_allowance_ms(int64_t away_ms)
{
    if (away_ms >= BRIEFLY_AWAY_MS)
        return REDIAL_LATE_MS;
    /* Before its pause, an agent may have to sit out a dial that nobody answered. */
    return REDIAL_SOON_MS + min_ms(away_ms / 2, REDIAL_SOON_MS);
}

static void extend_grace(struct awake_clock *clock, int64_t mono_ms)
{
    clock->grace_ends_ms = min_ms(awake_now_ms(clock, mono_ms) + clock->grace_patience_ms,
                                  clock->grace_began_ms + GRACE_MAX_MS);
}

void grace_begin(struct awake_clock *clock, int64_t mono_ms, int64_t away_ms)
{
    if (!clock->in_grace) {
        clock->in_grace = true;
        clock->grace_began_ms = awake_now_ms(clock, mono_ms);
        clock->grace_patience_ms = 0;
    }
    clock->grace_number++;
    clock->grace_patience_ms = max_ms(clock->grace_patience_ms, redial_allowance_ms(away_ms));
    extend_grace(clock, mono_ms);
}

void grace_add_patience(struct awake_clock *clock, int64_t mono_ms, int64_t more_ms)
{
    clock->grace_patience_ms += more_ms;
    extend_grace(clock, mono_ms);
}

void grace_note_return(struct awake_clock *clock, int64_t mono_ms, int64_t heard_ms)
{
    int64_t now_ms = awake_now_ms(clock, mono_ms);
    if (now_ms - max_ms(heard_ms, clock->grace_began_ms) >= clock->grace_patience_ms)
        clock->latecomers_end_ms = now_ms + clock->grace_patience_ms;
    extend_grace(clock, mono_ms);
}

int64_t grace_excuse_ends_ms(const struct awake_clock *clock, int64_t heard_ms)
{
    /* Twice, since a stall may spoil the redial that was about to succeed. */
    return max_ms(max_ms(heard_ms, clock->grace_began_ms) + 2 * clock->grace_patience_ms,
                  clock->latecomers_end_ms);
}
