/* Every order in which three hosts can return on two networks. The seed numbers the order. */
#include "stories/story.h"

#define HOSTS 3
#define RETURNS (2 * HOSTS)
#define ORDERS 720 /* RETURNS! */

static void come_back(struct world *world, size_t event)
{
    struct machine *host = world->machines[event / 2];
    if (event % 2 == 0)
        network_set(world, host, LINK, FAIR); /* It runs over the first network. */
    network_set(world, host, event % 2 == 0 ? MGMT : CLUSTER, FAIR);
}

static void return_in_order(struct world *world, size_t bystanders)
{
    story_open_fleet(world, 1, HOSTS + bystanders, (struct rhythm){.networks = 2});
    for (size_t i = 0; i < HOSTS; i++)
        machine_set_weather(world, world->machines[i], CUT);
    world_run(world, 12 * SECOND_MS);
    EXPECT(world, alarms_raised(world) == 1);

    /* From all but at once to each long after the one before has had its effect. */
    int64_t gap_max_ms = INT64_C(10) << world_between(world, 0, 10);
    size_t events[RETURNS] = {0, 1, 2, 3, 4, 5};
    uint64_t order = world->run.seed % ORDERS;
    for (size_t left = RETURNS; left > 0; order /= left--) {
        size_t pick = order % left;
        come_back(world, events[pick]);
        events[pick] = events[left - 1];
        world_run(world, world_between(world, gap_max_ms / 2, gap_max_ms));
    }
    story_close(world);
    EXPECT(world, world->tally.failures == 0);
}

static void the_whole_site_returns(struct world *world)
{
    return_in_order(world, 0);
}

static void the_held_hosts_return(struct world *world)
{
    return_in_order(world, 1);
}

const struct scenario order_runs[] = {
    {"orders-offline", the_whole_site_returns, .seeds = ORDERS},
    {"orders-held", the_held_hosts_return, .seeds = ORDERS},
    {0},
};
