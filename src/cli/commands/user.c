#include "cli/commands/user.h"

#include "cli/frame/resource.h"

static int run_create(struct call *call)
{
    json_t *body = call_own_flags(call);
    json_put_text(body, "name", call_argument(call, 0));
    return resource_request(call, "POST", "/users", body, resource_print_token);
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"NAME", "name", CELL_TEXT},
        {"ROLE", "role", CELL_TEXT},
        {"CREATED", "created_at", CELL_TIME},
        {0},
    };
    return resource_list(call, "/users", columns, "users");
}

static int run_delete(struct call *call)
{
    return resource_delete(call, "user", "/users", "Deleted");
}

static const struct flag create_flags[] = {
    {"role", .help = "an admin can run commands as root on the hosts",
     .words = WORDS("reader", "admin"), .required = true},
    {0},
};

const struct command user_commands[] = {
    {"user create", "NAME", "Create a user and print its token, which is shown only once",
     "muster user create grafana --role reader", create_flags, run_create},
    {"user list", NULL, "List users", "muster user list", NULL, run_list},
    {"user delete", "NAME", "Delete a user; its token stops working at once",
     "muster user delete grafana", NULL, run_delete},
    {0},
};
