/* The event loop of a program that runs until SIGTERM or SIGINT, or until it gives up. */
#ifndef SYS_RUNNER_H
#define SYS_RUNNER_H
#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"

struct runner {
    struct event_base *loop;
    struct event *terminate, *interrupt;
    bool failed;
    struct error failure;
};

/* After this call SIGTERM and SIGINT wait for the loop, and SIGPIPE is ignored. */
int runner_init(struct runner *runner, struct error *err);

/* Returns 0 after a signal, and -1 after runner_fail(). */
int runner_run(struct runner *runner, struct error *err);
void runner_fail(struct runner *runner, const struct error *why);

void runner_fini(struct runner *runner); /* Accepts a zeroed one. */

/* Make a loop whose timers are not rounded up to the kernel's tick, of as much as 10 ms. Returns
 * NULL on failure. */
struct event_base *runner_new_loop(void);
#endif
