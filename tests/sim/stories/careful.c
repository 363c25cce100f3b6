#include "stories/careful.h"

#include <stdlib.h>
#include <string.h>

json_t *careful_json(const char *text)
{
    char *quoted = xstrdup(text);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json = json_loads(quoted, 0, NULL);
    free(quoted);
    return json;
}

static void await_acceptance(struct world *world)
{
    story_await_answers(world);
    EXPECT(world, world->operator_state.refused == 0);
}

struct machine *careful_open(struct world *world, size_t sites, size_t hosts, const char *overrides)
{
    story_open_fleet(world, sites, hosts, (struct rhythm){0});
    story_add_check(world, GATE, (struct wish){.version = 1, .interval_ms = HOUR_MS});
    json_t *policy = careful_json("{'waves': '1', 'gates': 'kube', 'undo': true, "
                                  "'max_parallel': 10, 'hosts_at_once': 10}");
    json_put_text(policy, "soak", duration_text(SOAK_MS).text);
    json_put_text(policy, "confirm_within", duration_text(LEASE_MS).text);
    json_object_update_new(policy, careful_json(overrides));
    operator_set_policy(world, POLICY, policy);
    await_acceptance(world);
    EACH_MACHINE(host, world)
        host->fixer.takes_ms = FIX_MS;
    return world->machines[0];
}

void careful_start(struct world *world, const char *options)
{
    json_t *request = careful_json(options);
    json_put_text(request, "policy", POLICY);
    operator_start_rollout(world, request);
    await_acceptance(world);
}

void careful_roll_out(struct world *world, int version)
{
    operator_set_check(world, MOTD, (struct wish){.version = version, .undoable = true});
    careful_start(world, "{'checks': ['motd']}");
}

void careful_steer(struct world *world, const char *verb)
{
    operator_steer_rollout(world, latest(world), verb);
    await_acceptance(world);
}

size_t hosts_with(const struct world *world, int version)
{
    size_t count = 0;
    EACH_MACHINE(host, world)
        count += host->things[MOTD].versions[0] == version;
    return count;
}

static struct machine *first_touched(const struct world *world)
{
    EACH_MACHINE(host, world) {
        if (host->fixer.history.length > 0)
            return host;
    }
    return NULL;
}

struct machine *await_touched(struct world *world)
{
    AWAIT(world, MINUTE_MS, first_touched(world));
    return first_touched(world);
}

bool has_run(const struct machine *host, const char *history)
{
    return text_equal(host->fixer.history.data ? host->fixer.history.data : "", history);
}
