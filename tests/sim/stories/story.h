/* Scenarios, and the words that they are told in. The rules are checked all the while; a story adds
 * what must happen in its own case. */
#ifndef SIM_STORY_H
#define SIM_STORY_H
#include "world/world.h"

/* Once the faults stop, all must be well within this: an agent's slowest redial, or the longest
 * retry_max in use and a timeout, or the end of a clone's alarm. */
#define CONVERGE_MAX_MS (5 * MINUTE_MS)

/* A table ends with a row that has no name. */
struct scenario {
    const char *name;
    void (*play)(struct world *world);
    size_t size;    /* The default for --size; 0 if it takes none. */
    uint64_t seeds; /* The default for --seeds; 0 means 1. */

    /* Unless 0, each path of rules/coverage.h must be taken once in so many seeds. */
    uint64_t seeds_per_sight;
};

extern const struct scenario audit_stories[], health_stories[], guard_stories[], rollout_stories[];
extern const struct scenario standing_stories[], trial_stories[], clock_stories[], polled_stories[];
extern const struct scenario wave_stories[], undo_stories[], enforce_stories[], code_stories[];
extern const struct scenario work_stories[];
extern const struct scenario order_runs[], episode_runs[], chaos_runs[], change_runs[],
    scale_runs[];

#define CUT ((struct weather){.cut = true})
#define FAIR ((struct weather){0})

#define EXPECT(world, condition) REQUIRE(world, condition, "expected %s", #condition)

/* Run until the condition holds, which it must within the bound. */
#define AWAIT(world, bound_ms, condition)                                \
    for (int64_t until_ms = (world)->now_ms + (bound_ms); !(condition);) \
    story_wait((world), until_ms, #condition)

/* Run for a while, during which the condition must hold. */
#define THROUGHOUT(world, duration_ms, condition)               \
    for (int64_t until_ms = (world)->now_ms + (duration_ms);    \
         EXPECT(world, condition), (world)->now_ms < until_ms;) \
    story_wait((world), until_ms, #condition)

void story_wait(struct world *world, int64_t until_ms, const char *condition);

/* Start the controller and every machine, and run until all are well and the grace is over. */
void story_open(struct world *world, struct rhythm rhythm);

/* The same, after building that many sites of that many machines. */
void story_open_fleet(struct world *world, size_t sites, size_t machines, struct rhythm rhythm);

/* Add a check, and run until it is in sync everywhere. */
void story_add_check(struct world *world, enum subject subject, struct wish wish);

void story_await_answers(struct world *world);
void story_restart_controller(struct world *world, int64_t down_ms);

/* Abort the rollouts that can go no further without an operator. */
void story_abort_what_waits(struct world *world);

/* Fail, after tracing what each rollout waits for. */
_Noreturn void story_give_up(struct world *world, const char *complaint);

/* End every fault, but leave the machines' things as they are. */
void story_end_faults(struct world *world);

/* End every fault and undo the operator's deletions and locks. All must then converge. */
void story_close(struct world *world);

const struct totals *totals(const struct world *world);
size_t subclouds_with(const struct world *world, enum subject subject, enum status status);
enum availability availability(const struct machine *host);
size_t alarms_active(const struct world *world, enum alarm_code code);

/* The newest rollout, its state, and how many of its steps are in that state. */
const struct rollout *latest(const struct world *world);
bool latest_is(const struct world *world, enum rollout_state state);
size_t steps(const struct world *world, enum step_state state);
size_t fixes_started(const struct world *world);

/* Of any code, since the simulation began. */
size_t alarms_raised(const struct world *world);
size_t alarms_cleared(const struct world *world);
#endif
