/* When an agent pulses, and when it gives up on a silent link. Does no I/O and reads no clock. */
#ifndef LINK_TRANSPORT_KEEPALIVE_H
#define LINK_TRANSPORT_KEEPALIVE_H
#include "base/duration.h"
#include "link/wire/frame.h"

struct keepalive {
    int64_t period_ms, timeout_ms;
    int64_t pulse_due_ms;
    int64_t give_up_ms; /* NEVER, unless an echo is awaited. */
    int64_t heard_ms;
    uint64_t counter;
};

enum keepalive_step { KEEPALIVE_WAIT, KEEPALIVE_PULSE, KEEPALIVE_GIVE_UP };

/* Start a zeroed keepalive, or change its pace. A pulse is due at once. */
void keepalive_configure(struct keepalive *keepalive, int64_t period_ms, int64_t timeout_ms,
                         int64_t now_ms);

/* Call at keepalive_due_ms(), after reading the input that is waiting; early calls are harmless.
 * *pulse is set for KEEPALIVE_PULSE. */
enum keepalive_step keepalive_step(struct keepalive *keepalive, int64_t heard_ms, int64_t now_ms,
                                   struct pulse *pulse);
int64_t keepalive_due_ms(const struct keepalive *keepalive);
#endif
