#include "cli/commands/cert.h"

#include <stdio.h>
#include <string.h>

#include "cli/frame/resource.h"

/* Several times the size of the root's certificate. A longer text is cut short. */
#define PEM_BYTES_MAX 8192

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

static void print_ca(json_t *reply)
{
    const char *pem = json_get_text_or(reply, "certificate", "");
    char clean[PEM_BYTES_MAX];
    text_clean_lines(clean, sizeof(clean), pem, strlen(pem));
    fputs(clean, stdout);
}

static int run_ca(struct call *call)
{
    return resource_request(call, "GET", "/service-ca", NULL, print_ca);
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
    {"cert ca", NULL, "Print the CA that signs services' certificates, for clients to trust",
     "muster cert ca", NULL, run_ca},
    {0},
};
