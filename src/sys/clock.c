#include "sys/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

/* CLOCK_BOOTTIME also counts a suspension, during which facts do grow old. */
int64_t clock_mono_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

struct instant clock_now(void)
{
    return (struct instant){.mono_ms = clock_mono_ms(), .wall_ms = read_ms(CLOCK_REALTIME)};
}

struct timeval clock_timeval(int64_t delay_ms)
{
    delay_ms = max_ms(delay_ms, 0);
    return (struct timeval){.tv_sec = delay_ms / SECOND_MS, .tv_usec = delay_ms % SECOND_MS * 1000};
}

void random_fill(void *out, size_t length)
{
    for (size_t filled = 0; filled < length;) {
        ssize_t got = getrandom((char *)out + filled, length - filled, 0);
        if (got < 0 && errno != EINTR)
            abort(); /* There is no safe substitute for the kernel's randomness. */
        filled += got > 0 ? (size_t)got : 0;
    }
}

uint64_t random_seed(void)
{
    uint64_t seed = 0;
    random_fill(&seed, sizeof(seed));
    return seed;
}
