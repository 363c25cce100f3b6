#include "cli/commands/diff.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/host.h"
#include "cli/output/terminal.h"
#include "cli/views/diff_view.h"

static void print_check(const json_t *check)
{
    const char *status = json_get_text_or(check, "status", "");
    print_span(tone_of_state(status), "%s is %s", json_get_text_or(check, "check", ""), status);
    print_line(": %s", json_get_text_or(check, "reason", ""));
    diffs_print(json_object_get(check, "diffs"));
}

static void print_reply(json_t *reply)
{
    const json_t *checks = json_object_get(reply, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (i > 0)
            putchar('\n');
        print_check(json_array_get(checks, i));
    }
    int64_t unlisted = json_get_int(reply, "checks_total", 0) - (int64_t)json_array_size(checks);
    if (unlisted > 0)
        print_note("Not shown: %s. Name those to see.",
                   count_of((uint64_t)unlisted, "more check").text);
    if (json_array_size(checks) == 0)
        print_note("No file or directory of this host is out of sync.");
}

static int run_diff(struct call *call)
{
    struct api_object host;
    int rc = host_locate(call, &host);
    if (rc != 0)
        return rc;

    json_t *body = call_own_flags(call), *checks = json_copy(call->arguments);
    json_array_remove(checks, 0);
    json_put(body, "checks", checks);
    char *route = xasprintf("%s/diff", host.route);
    progress_show("Waiting for the %s...", host.title);
    rc = resource_request(call, "POST", route, body, print_reply);
    free(route);
    return rc;
}

static const struct flag diff_flags[] = {
    {"timeout", "DURATION", "how long the host may take (30s; at most 4m)", .type = FLAG_DURATION},
    {0},
};

const struct command diff_commands[] = {
    {"diff", "SUBCLOUD/HOST [CHECK...]", "Compare a host's real files with the desired ones",
     "muster diff berlin-1/db motd", diff_flags, run_diff},
    {0},
};
