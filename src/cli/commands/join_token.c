#include "cli/commands/join_token.h"

#include "cli/frame/resource.h"

static int run_create(struct call *call)
{
    if (!json_get_text(call->flags, "subcloud") == !json_get_text(call->flags, "group"))
        return usage_error(call->err, "give either --subcloud or --group");
    return resource_request(call, "POST", "/join-tokens", call_own_flags(call),
                            resource_print_token);
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"ID", "id", CELL_TEXT},
        {"SUBCLOUD", "subcloud", CELL_TEXT},
        {"GROUP", "group", CELL_TEXT},
        {"USED", "used", CELL_TEXT},
        {"USES", "uses", CELL_TEXT},
        {"EXPIRES", "expires_at", CELL_TIME},
        {0},
    };
    return resource_list(call, "/join-tokens", columns, "join tokens");
}

static int run_revoke(struct call *call)
{
    return resource_delete(call, "join token", "/join-tokens", "Revoked");
}

static const struct flag create_flags[] = {
    {"subcloud", "NAME", .help = "hosts join this subcloud; the first creates it if need be"},
    {"group", "NAME", .help = "each agent names a new subcloud in this group"},
    {"uses", "N", "how many hosts may join with it (default 1)", .type = FLAG_COUNT},
    {"ttl", "DURATION", "how long it is good for (default 24h)", .type = FLAG_DURATION},
    {0},
};

const struct command join_token_commands[] = {
    {"join-token create", NULL, "Print a token for `muster-agent --join`",
     "muster join-token create --subcloud berlin-1 --uses 3", create_flags, run_create},
    {"join-token list", NULL, "List join tokens", "muster join-token list", NULL, run_list},
    {"join-token revoke", "ID", "Revoke a join token; hosts that have joined stay",
     "muster join-token revoke 3f9a1c07be52", NULL, run_revoke},
    {0},
};
