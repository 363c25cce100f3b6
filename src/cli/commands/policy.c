#include "cli/commands/policy.h"

#include "cli/frame/resource.h"

static json_t *policy_row(json_t *policy)
{
    json_t *row = json_copy(policy);
    json_object_update(row, json_object_get(policy, "spec"));
    json_put_flag(row, "undo", json_get_flag(row, "undo"));
    return row;
}

static void print_policies(const json_t *policies)
{
    static const struct column columns[] = {
        {"NAME", "name", CELL_TEXT},
        {"WAVES", "waves", CELL_TEXT},
        {"FIRST", "first", CELL_TEXT},
        {"SOAK", "soak", CELL_TEXT},
        {"UNDO", "undo", CELL_TEXT},
        {"GATES", "gates", CELL_TEXT},
        {"MAX-PARALLEL", "max_parallel", CELL_TEXT},
        {"MAX-FAILURES", "max_failures", CELL_TEXT},
        {"MIN-AVAILABLE", "min_available", CELL_TEXT},
        {"HOOKS", "hooks", CELL_TEXT},
        {0},
    };
    table_print_list(columns, policies, policy_row);
}

static int run_list(struct call *call)
{
    return resource_list_whole(call, "/policies", print_policies, "policies");
}

const struct command policy_commands[] = {
    {"policy list", NULL, "List the policies that rollouts can follow", "muster policy list", NULL,
     run_list},
    {0},
};
