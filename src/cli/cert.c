/* muster cert: what expires when. */
#include "cli/commands.h"
#include "cli/resource.h"

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"EXPIRES", "expires_at", CELL_TIME},
        {"DAYS", "days_left", CELL_TEXT},
        {"EXPIRY", "expiry", CELL_STATE},
        {"SUBCLOUD", "subcloud", CELL_TEXT},
        {"HOST", "host", CELL_TEXT},
        {"CHECK", "check", CELL_TEXT},
        {"STATUS", "status", CELL_STATE},
        {"CERTIFICATE", "certificate", CELL_TEXT},
        {0},
    };
    return resource_list(call, "/certificates", columns, "certificates");
}

static const struct flag list_flags[] = {
    {"select", "SELECTOR", .help = "only those of matching subclouds and hosts"},
    {"expiry", .help = "only those in this state",
     .words = (const char *const[]){"valid", "expiring", "expired", NULL}},
    {0},
};

const struct command cert_commands[] = {
    {"cert list", NULL, "List the audited certificates, the soonest to expire first",
     "muster cert list --expiry expiring", list_flags, run_list},
    {0},
};
