#include "cli/commands/why.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/rollout_view.h"

static void print_sentences(const char *indent, const json_t *sentences, size_t first)
{
    for (size_t i = first; json_is_string(json_array_get(sentences, i)); i++)
        print_line("%s%s", indent, json_string_value(json_array_get(sentences, i)));
}

static void print_hosts(const json_t *hosts)
{
    size_t i;
    const json_t *host;
    json_array_foreach(hosts, i, host) {
        const json_t *reasons = json_object_get(host, "reasons");
        const char *availability = json_get_text_or(host, "availability", "");
        if (json_array_size(reasons) == 0)
            continue;
        putchar('\n');
        print_span(tone_of_state(availability),
                   "Host %s is %s:", json_get_text_or(host, "name", ""), availability);
        putchar('\n');
        print_sentences("  ", reasons, 0);
    }
}

/* An alarm or an audit. Its first sentence is its headline, in the tone of its `state_key`. */
static void print_finding(const json_t *finding, const char *state_key)
{
    const json_t *sentences = json_object_get(finding, "sentences");
    const char *headline = json_string_value(json_array_get(sentences, 0));
    putchar('\n');
    print_span(tone_of_state(json_get_text(finding, state_key)), "%s", headline ? headline : "");
    putchar('\n');
    print_sentences("  ", sentences, 1);
}

static void print_findings(const json_t *findings, int64_t total, const char *state_key,
                           const char *more)
{
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding(json_array_get(findings, i), state_key);
    int64_t unlisted = total - (int64_t)json_array_size(findings);
    if (unlisted > 0)
        printf("\nNot shown: %s, none worse than these. Name a host to see fewer.\n",
               count_of((uint64_t)unlisted, more).text);
}

static void print_steps(const json_t *why)
{
    const json_t *steps = json_object_get(why, "steps"), *step;
    size_t i;
    json_array_foreach(steps, i, step) {
        const char *state = json_get_text_or(step, "state", "");
        putchar('\n');
        print_span(tone_of_state(state), "In rollout %s (%s), the step of %s is %s.",
                   json_get_text_or(step, "rollout", ""),
                   json_get_text_or(step, "rollout_state", ""),
                   json_get_text_or(step, "host", "the subcloud"), state);
        putchar('\n');
        print_line("  %s", json_get_text_or(step, "detail", ""));
        rollout_print_output(step);
    }
    int64_t unlisted = json_get_int(why, "steps_total", 0) - (int64_t)json_array_size(steps);
    if (unlisted > 0)
        printf("\nNot shown: %s. See `muster rollout show`.\n",
               count_of((uint64_t)unlisted, "more step").text);
}

static void print_why(json_t *why)
{
    print_sentences("", json_object_get(why, "summary"), 0);
    if (!json_get_text(why, "host")) /* The summary of one host has its reasons. */
        print_hosts(json_object_get(why, "hosts"));
    print_steps(why);
    print_findings(json_object_get(why, "alarms"), json_get_int(why, "alarms_total", 0), "severity",
                   "more alarm");
    print_findings(json_object_get(why, "audits"), json_get_int(why, "audits_total", 0), "status",
                   "more audit");
}

static int run_why(struct call *call)
{
    const char *name = call_argument(call, 0), *slash = strchrnul(name, '/');
    char *subcloud = xstrndup(name, (size_t)(slash - name));
    struct buf route = {0};
    buf_printf(&route, "/subclouds/%s/why", subcloud);
    route_add_query(&route, "host", *slash && slash[1] ? slash + 1 : NULL);

    int rc = name_check("subcloud", subcloud, call->err);
    if (rc == 0)
        rc = resource_request(call, "GET", buf_text(&route), NULL, print_why);
    buf_fini(&route);
    free(subcloud);
    return rc;
}

const struct command why_commands[] = {
    {"why", "SUBCLOUD[/HOST]", "Explain what is wrong, since when, and what happens next",
     "muster why berlin-1/db", NULL, run_why},
    {0},
};
