#include "core/health/advance.h"

#include <stdlib.h>

#include "core/health/clock_vote.h"
#include "core/health/link_state.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"

/* If the wall clock moves against the monotonic one by more than this between two calls, it has
 * been set. */
#define CLOCK_STEP_MS (10 * SECOND_MS)

static void notice_stall(struct core *core)
{
    int64_t stall_ms = awake_notice_stall(&core->awake, core->now.mono_ms);
    if (stall_ms == 0)
        return;
    log_folded(core, true, "stalls",
               "the controller stood still for %s; that time counts against no host",
               duration_rough(stall_ms).text);
    if (stall_ms >= link_shortest_patience_ms(core))
        grace_begin(&core->awake, core->now.mono_ms, stall_ms);
}

void core_advance(struct core *core, struct instant now)
{
    int64_t step_ms = (now.wall_ms - now.mono_ms) - (core->now.wall_ms - core->now.mono_ms);
    if (now.mono_ms < core->now.mono_ms)
        return; /* The caller read the clock before an earlier call did. */
    core->now = now;
    if (core->phase == CORE_RUNNING)
        notice_stall(core);
    if (llabs(step_ms) > CLOCK_STEP_MS &&
        (core->phase == CORE_RUNNING || core->phase == CORE_STARTING))
        wall_clock_stepped(core);
}
