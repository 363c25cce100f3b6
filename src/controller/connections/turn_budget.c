#include "controller/connections/turn_budget.h"

#include <stdlib.h>

#include "base/mem.h"

/* The least that the clock can measure. Connections that find it spent wait for the next turn. */
#define MS_PER_TURN 1

struct turn_budget {
    struct event *next_turn;
    int64_t spent_ms; /* In this turn. */
    bool was_exhausted;
};

bool turn_budget_has_time(const struct turn_budget *budget)
{
    return budget->spent_ms < MS_PER_TURN;
}

bool turn_budget_was_exhausted(const struct turn_budget *budget)
{
    return budget->was_exhausted;
}

static void await_next_turn(struct turn_budget *budget)
{
    if (!evtimer_pending(budget->next_turn, NULL))
        evtimer_add(budget->next_turn, &(struct timeval){0});
}

void turn_budget_charge(struct turn_budget *budget, int64_t spent_ms)
{
    budget->spent_ms += spent_ms;
    await_next_turn(budget);
}

static void on_next_turn(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct turn_budget *budget = argument;
    budget->was_exhausted = !turn_budget_has_time(budget);
    budget->spent_ms = 0;
    if (budget->was_exhausted)
        await_next_turn(budget);
}

struct turn_budget *turn_budget_new(struct event_base *loop)
{
    struct turn_budget *budget = NEW(struct turn_budget);
    budget->next_turn = evtimer_new(loop, on_next_turn, budget);
    return budget;
}

void turn_budget_free(struct turn_budget *budget)
{
    event_free(budget->next_turn);
    free(budget);
}
