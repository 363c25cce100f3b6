#include "link/transport/keepalive.h"

void keepalive_configure(struct keepalive *keepalive, int64_t period_ms, int64_t timeout_ms,
                         int64_t now_ms)
{
    keepalive->period_ms = period_ms;
    keepalive->timeout_ms = timeout_ms;
    keepalive->pulse_due_ms = now_ms;
    keepalive->give_up_ms = NEVER;
}

enum keepalive_step keepalive_step(struct keepalive *keepalive, int64_t heard_ms, int64_t now_ms,
                                   struct pulse *pulse)
{
    if (heard_ms != keepalive->heard_ms) {
        keepalive->heard_ms = heard_ms;
        keepalive->give_up_ms = NEVER;
    }
    if (now_ms >= keepalive->give_up_ms)
        return KEEPALIVE_GIVE_UP;
    if (now_ms < keepalive->pulse_due_ms)
        return KEEPALIVE_WAIT;

    keepalive->pulse_due_ms += keepalive->period_ms;
    if (keepalive->pulse_due_ms <= now_ms) /* Missed pulses are not made up for. */
        keepalive->pulse_due_ms = now_ms + keepalive->period_ms;

    pulse->counter = ++keepalive->counter;
    pulse->wants_echo = now_ms - heard_ms >= keepalive->timeout_ms / 2;
    /* Silence proves nothing until an echo has been asked for and given time to come: this process
     * may be the one that was stopped. */
    if (pulse->wants_echo && keepalive->give_up_ms == NEVER)
        keepalive->give_up_ms =
            max_ms(heard_ms + keepalive->timeout_ms, now_ms + keepalive->timeout_ms / 4);
    return KEEPALIVE_PULSE;
}

int64_t keepalive_due_ms(const struct keepalive *keepalive)
{
    return min_ms(keepalive->pulse_due_ms, keepalive->give_up_ms);
}
