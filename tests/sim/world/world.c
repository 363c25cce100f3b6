#include "world/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define START_MS (1000 * SECOND_MS)
#define WALL_AHEAD_MS (20000 * DAY_MS)

struct world *world_new(struct run run)
{
    struct world *world = NEW(struct world);
    world->run = run;
    world->rng.state = run.seed;
    world->now_ms = START_MS;
    list_init(&world->datagrams);
    controller_init(&world->controller);
    world->ledger.fixes_sent = json_object();
    return world;
}

void world_free(struct world *world)
{
    controller_fini(world);
    EACH_MACHINE(machine, world)
        prober_fini(&machine->agent.prober); /* It may still set its timer. */
    timers_fini(&world->events);
    messages_free(&world->datagrams);
    machines_free(world);
    polled_free(world);
    ledger_fini(&world->ledger);
    json_decref(world->operator_state.policies);
    json_decref(world->operator_state.vars);
    entries_fini(&world->store.records);
    for (size_t i = 0; i < TRACE_LINES_KEPT; i++)
        free(world->trace[i]);
    free(world);
}

int64_t world_true_wall_ms(const struct world *world)
{
    return world->now_ms + WALL_AHEAD_MS;
}

struct instant world_now(const struct world *world)
{
    return (struct instant){.mono_ms = world->now_ms,
                            .wall_ms =
                                world_true_wall_ms(world) + world->controller.clock_ahead_ms};
}

int64_t world_between(struct world *world, int64_t low, int64_t high)
{
    return rng_between(&world->rng, low, high);
}

bool world_chance(struct world *world, int percent)
{
    return percent > 0 && world_between(world, 1, 100) <= percent;
}

void world_schedule(struct world *world, struct timer *timer, int64_t delay_ms)
{
    timers_set(&world->events, timer, world->now_ms + delay_ms);
}

void world_run(struct world *world, int64_t duration_ms)
{
    int64_t end_ms = world->now_ms + duration_ms;
    while (timers_next_ms(&world->events) <= end_ms) {
        world->now_ms = max_ms(world->now_ms, timers_next_ms(&world->events));
        timers_fire(&world->events, world->now_ms, 1, world);
    }
    world->now_ms = end_ms;
}

static double elapsed_seconds(const struct world *world)
{
    return (double)(world->now_ms - START_MS) / SECOND_MS;
}

void world_trace(struct world *world, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    char **line = &world->trace[world->traced++ % TRACE_LINES_KEPT];
    free(*line);
    *line = xasprintf("%10.3f  %s", elapsed_seconds(world), text);
    if (world->run.tracing)
        puts(*line);
}

static void print_how_to_repeat(const struct run *run)
{
    printf("\nTo repeat it: muster-sim --trace --scenario %s --seed %" PRIu64, run->scenario,
           run->seed);
    if (run->size)
        printf(" --size %zu", run->size);
    putchar('\n');
}

void world_fail(const struct world *world, const char *format, ...)
{
    const struct run *run = &world->run;
    for (size_t i = 0; i < TRACE_LINES_KEPT && !run->tracing; i++) {
        const char *line = world->trace[(world->traced + i) % TRACE_LINES_KEPT];
        if (line)
            puts(line);
    }
    va_list args;
    va_start(args, format);
    printf("%10.3f  FAILED: ", elapsed_seconds(world));
    vprintf(format, args);
    va_end(args);
    print_how_to_repeat(run);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}
