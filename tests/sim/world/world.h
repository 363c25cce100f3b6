/* One simulated run: a clock, a queue of events and all that they act on. Nothing but the seed
 * decides what happens. */
#ifndef SIM_WORLD_H
#define SIM_WORLD_H
#include "rules/coverage.h"
#include "rules/declared.h"
#include "rules/ledger.h"
#include "world/controller.h"
#include "world/machine.h"
#include "world/operator.h"
#include "world/polled.h"
#include "world/store.h"

#define TRACE_LINES_KEPT 80

struct run {
    const char *scenario;
    uint64_t seed;
    size_t size; /* What it counts is up to the scenario. */
    bool tracing;
    struct coverage *coverage; /* It outlives the run. */
};

struct world {
    struct run run;
    bool unchecked; /* No rule is checked that needs a witness or a recount. */
    struct rng rng;
    int64_t now_ms;
    struct timers events; /* Each fires with the world as its context. */

    struct index sites, polled;
    struct machine **machines; /* By number; clones too. */
    size_t machine_count;
    struct list datagrams;
    bool flaws_mended;

    struct store store;
    struct controller controller;
    struct operator_state operator_state;
    struct declared declared;
    struct tally tally;
    struct ledger ledger;

    char *trace[TRACE_LINES_KEPT];
    size_t traced;
};

/* The body must not add any. */
#define EACH_MACHINE(item, world)                                    \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                 \
    for (struct machine * item, **item##_next = (world)->machines;   \
         item##_next < (world)->machines + (world)->machine_count && \
         ((item) = *item##_next++, true);)

struct world *world_new(struct run run);
void world_free(struct world *world);

struct instant world_now(const struct world *world); /* As the controller reads it. */
int64_t world_true_wall_ms(const struct world *world);
int64_t world_between(struct world *world, int64_t low, int64_t high);
bool world_chance(struct world *world, int percent);

void world_schedule(struct world *world, struct timer *timer, int64_t delay_ms);
void world_run(struct world *world, int64_t duration_ms);

void world_trace(struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);

/* Print the end of the trace, the complaint and how to repeat the run. Exits. */
_Noreturn void world_fail(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);

#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail((world), __VA_ARGS__))
#endif
