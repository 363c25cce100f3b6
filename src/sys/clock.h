/* The two things that the core is not allowed to fetch for itself: time and randomness. */
#ifndef SYS_CLOCK_H
#define SYS_CLOCK_H
#include <sys/time.h>

#include "base/duration.h"

struct instant clock_now(void);
int64_t clock_mono_ms(void);

/* A delay in the form that libevent's timers take. A negative delay counts as none. */
struct timeval clock_timeval(int64_t delay_ms);

/* Random bytes from the kernel, fit for secrets. */
void random_fill(void *out, size_t length);
uint64_t random_seed(void);
#endif
