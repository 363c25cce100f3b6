#include "cli/commands/dashboard.h"

#include <stdio.h>

#include "cli/client/config.h"
#include "cli/output/terminal.h"

/* The address that reached the controller, unless that is one that no browser can use. */
static json_t *link_for(json_t *answer, const char *url)
{
    bool local = text_starts_with(url, CONFIG_UNIX_SCHEME);
    return json_sprintf("%s/#code=%s", local ? json_get_text_or(answer, "url", "") : url,
                        json_get_text_or(answer, "code", ""));
}

static int run_dashboard(struct call *call)
{
    json_t *answer = client_request(call->client, "POST", "/sign-in-codes", NULL, call->err);
    json_t *link = answer ? link_for(answer, client_url(call->client)) : NULL;
    if (link) {
        json_put(answer, "url", link);
        if (call->json) {
            print_json(answer);
        } else {
            print_span(TONE_PLAIN, "%s", json_string_value(link));
            putchar('\n');
            fputs("This link signs one browser in as you, within 5 minutes.\n", stderr);
        }
    }
    json_decref(answer);
    return link ? EXIT_DONE : -1;
}

const struct command dashboard_commands[] = {
    {"dashboard", NULL, "Print a link that opens the dashboard, signed in as you",
     "muster dashboard", NULL, run_dashboard},
    {0},
};
