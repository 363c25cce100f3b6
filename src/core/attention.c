#include "core/attention.h"

#define LATENESS_ALLOWED_MS 50 /* Of an ordinary turn of the loop. */
#define STALL_MS SECOND_MS
#define BRIEFLY_AWAY_MS (2 * MINUTE_MS)

int64_t attention_now_ms(const struct attention *attention, int64_t mono_ms)
{
    int64_t attentive_until_ms = min_ms(mono_ms, attention->wake_ms + LATENESS_ALLOWED_MS);
    return attention->clock_ms + attentive_until_ms - attention->ran_ms;
}

void attention_sleep(struct attention *attention, int64_t mono_ms, int64_t wake_ms)
{
    attention->clock_ms = attention_now_ms(attention, mono_ms);
    attention->ran_ms = mono_ms;
    attention->wake_ms = wake_ms;
}

int64_t attention_notice(struct attention *attention, int64_t mono_ms)
{
    if (mono_ms - attention->wake_ms < STALL_MS)
        return 0;
    int64_t away_ms = mono_ms - attention->ran_ms;
    attention_sleep(attention, mono_ms, mono_ms);
    attention->stalled_ms = mono_ms;
    attention->stall_length_ms = away_ms;
    return away_ms;
}

int64_t attention_redial_ms(int64_t away_ms)
{
    if (away_ms >= BRIEFLY_AWAY_MS)
        return REDIAL_LATE_MS;
    /* Before its pause, an agent may have to sit out a dial that nobody answered. */
    return REDIAL_SOON_MS + min_ms(away_ms / 2, REDIAL_SOON_MS);
}

static void extend_grace(struct attention *attention, int64_t mono_ms)
{
    attention->grace_ends_ms =
        min_ms(attention_now_ms(attention, mono_ms) + attention->grace_patience_ms,
               attention->grace_began_ms + GRACE_MAX_MS);
}

void attention_begin_grace(struct attention *attention, int64_t mono_ms, int64_t away_ms)
{
    if (!attention->in_grace) {
        attention->in_grace = true;
        attention->grace_began_ms = attention_now_ms(attention, mono_ms);
        attention->grace_patience_ms = 0;
    }
    attention->grace_number++;
    attention->grace_patience_ms =
        max_ms(attention->grace_patience_ms, attention_redial_ms(away_ms));
    extend_grace(attention, mono_ms);
}

void attention_add_patience(struct attention *attention, int64_t mono_ms, int64_t more_ms)
{
    attention->grace_patience_ms += more_ms;
    extend_grace(attention, mono_ms);
}

void attention_note_return(struct attention *attention, int64_t mono_ms, int64_t heard_ms)
{
    int64_t now_ms = attention_now_ms(attention, mono_ms);
    if (now_ms - max_ms(heard_ms, attention->grace_began_ms) >= attention->grace_patience_ms)
        attention->latecomers_end_ms = now_ms + attention->grace_patience_ms;
    extend_grace(attention, mono_ms);
}

int64_t attention_excuse_ends_ms(const struct attention *attention, int64_t heard_ms)
{
    /* Twice, since a stall may spoil the redial that was about to succeed. */
    return max_ms(max_ms(heard_ms, attention->grace_began_ms) + 2 * attention->grace_patience_ms,
                  attention->latecomers_end_ms);
}
