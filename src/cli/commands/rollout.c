#include "cli/commands/rollout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/rollout_wait.h"
#include "cli/frame/command_table.h"
#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"
#include "cli/views/rollout_view.h"

static int locate(struct call *call, const char *id, struct api_object *object)
{
    return api_object_locate(object, "rollout", "/rollouts", id, call->err);
}

/* Make a request whose reply is a rollout; then print that, or with --wait follow it. */
static int post_and_follow(struct call *call, const char *route, json_t *body,
                           void (*print)(json_t *rollout))
{
    if (waiting_check_flags(call) != 0) {
        json_decref(body);
        return EXIT_USAGE;
    }
    if (!json_get_flag(call->flags, "wait"))
        return resource_request(call, "POST", route, body, print);
    json_t *rollout = client_request(call->client, "POST", route, body, call->err);
    json_decref(body);
    struct api_object object;
    int rc = rollout ? locate(call, json_get_text_or(rollout, "id", ""), &object) : -1;
    json_decref(rollout);
    if (rc < 0)
        return -1;
    print_note("Following %s, which goes on even if you stop this.", object.title);
    return rollout_wait(call, &object);
}

/* Copy the flags that were given, each under its name with "_" for "-". */
static json_t *flags_as_keys(const struct call *call, const char *const *flags)
{
    json_t *keys = json_object();
    for (; *flags; flags++) {
        char *key = xstrdup(*flags);
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        json_t *value = json_object_get(call->flags, *flags);
        if (value)
            json_object_set(keys, key, value);
        free(key);
    }
    return keys;
}

static json_t *start_body(const struct call *call)
{
    json_t *body =
        flags_as_keys(call, WORDS("select", "max-parallel", "hosts-at-once", "delay", "canary",
                                  "max-failures", "force", "prestage", "finalize"));
    json_t *options =
        flags_as_keys(call, WORDS("parallel-storage", "instance-action", "alarm-restrictions",
                                  "root-subject", "root-expiry"));
    json_t *gates = json_object_get(call->flags, "gate");
    json_object_set(body, "checks", call->arguments);
    if (gates)
        json_object_set(body, "gates", gates);
    if (json_object_size(options) > 0)
        json_object_set(body, "site_options", options);
    json_decref(options);
    return body;
}

static void print_started(json_t *rollout)
{
    const char *id = json_get_text_or(rollout, "id", "");
    print_line("Started rollout %s over %s. Follow it with `muster rollout wait %s`.", id,
               count_of((uint64_t)json_get_int(rollout, "total", 0), "host").text, id);
}

static int run_start(struct call *call)
{
    if (json_get_flag(call->flags, "dry-run"))
        return resource_request(call, "POST", "/rollouts?dry_run=true", start_body(call),
                                rollout_print_plan);
    return post_and_follow(call, "/rollouts", start_body(call), print_started);
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"ID", "id", CELL_TEXT},
        {"STATE", "state", CELL_STATE},
        {"CHECKS", "checks", CELL_TEXT},
        {"HOSTS", "total", CELL_TEXT},
        {"COMPLETE", "complete", CELL_TEXT},
        {"FAILED", "failed", CELL_TEXT},
        {"DEFERRED", "deferred", CELL_TEXT},
        {"SKIPPED", "skipped", CELL_TEXT},
        {"STARTED", "created_at", CELL_TIME},
        {0},
    };
    bool all = json_get_flag(call->flags, "all");
    return resource_list(call, all ? "/rollouts?all=true" : "/rollouts", columns, "rollouts");
}

static void add_step(void *steps, json_t *step)
{
    json_array_append(steps, step);
}

static int put_steps(struct call *call, const struct api_object *object, json_t *rollout)
{
    json_t *steps = json_array();
    json_put(rollout, "steps", steps);
    struct buf route = {0};
    buf_printf(&route, "%s/steps", object->route);
    route_add_query(&route, "state", json_get_text(call->flags, "state"));
    route_add_query(&route, "select", json_get_text(call->flags, "select"));
    int rc = client_each(call->client, buf_text(&route), add_step, steps, call->err);
    buf_fini(&route);
    return rc;
}

static int run_show(struct call *call)
{
    struct api_object object;
    if (locate(call, call_argument(call, 0), &object) < 0)
        return -1;
    json_t *rollout = client_request(call->client, "GET", object.route, NULL, call->err);
    int rc = rollout ? put_steps(call, &object, rollout) : -1;
    if (rc == 0 && call->json) {
        print_json(rollout);
    } else if (rc == 0) {
        rollout_print_state(rollout);
        putchar('\n');
        rollout_print_options(rollout);
        putchar('\n');
        rollout_print_steps(json_object_get(rollout, "steps"));
    }
    json_decref(rollout);
    return rc;
}

static int run_wait(struct call *call)
{
    struct api_object object;
    return locate(call, call_argument(call, 0), &object) < 0 ? -1 : rollout_wait(call, &object);
}

static int run_steer(struct call *call)
{
    struct api_object object;
    if (locate(call, call_argument(call, 0), &object) < 0)
        return -1;
    char *route = xasprintf("%s/%s", object.route, command_verb(call->command, "rollout"));
    int rc = post_and_follow(call, route, NULL, rollout_print_state);
    free(route);
    return rc;
}

#define WAIT_FLAG                                                                \
    {                                                                            \
        "wait", .help = "follow it, as `rollout wait` does", .type = FLAG_SWITCH \
    }
#define TIMEOUT_FLAG                                                           \
    {                                                                          \
        "timeout", "DURATION", "stop waiting after this long (default never)", \
            .type = FLAG_DURATION                                              \
    }

static const struct flag start_flags[] = {
    {"select", "SELECTOR", .help = "only the hosts that match"},
    {"max-parallel", "N", "subclouds at once (default 1)", .type = FLAG_COUNT},
    {"hosts-at-once", "N", "hosts at once in each subcloud (default 1)", .type = FLAG_COUNT},
    {"delay", "DURATION", "from one host's finish to the next one's start", .type = FLAG_DURATION},
    {"canary", "N", "subclouds that must succeed before the rest start", .type = FLAG_AMOUNT},
    {"gate", "CHECK", "must be in sync after each host; may be repeated", .type = FLAG_LIST},
    {"max-failures", "N", "failed hosts to put up with before pausing (default 0)",
     .type = FLAG_AMOUNT},
    {"force", .help = "also fix what is in sync", .type = FLAG_SWITCH},
    {"prestage", .help = "only deliver what the fixes will need", .type = FLAG_SWITCH},
    {"finalize", .help = "only close StarlingX deployments that are complete", .type = FLAG_SWITCH},
    {"parallel-storage", .help = "StarlingX: update storage hosts together", .type = FLAG_SWITCH},
    {"instance-action", .help = "StarlingX: what to do with a host's instances",
     .words = WORDS("migrate", "stop-start")},
    {"alarm-restrictions", .help = "StarlingX: whether any alarm stops an update (default relaxed)",
     .words = WORDS("relaxed", "strict")},
    {"root-subject", "SUBJECT", .help = "StarlingX: of a new Kubernetes root CA"},
    {"root-expiry", "DATE", .help = "StarlingX: when a new Kubernetes root CA ends"},
    {"dry-run", .help = "print the plan and change nothing", .type = FLAG_SWITCH},
    WAIT_FLAG,
    TIMEOUT_FLAG,
    {0},
};

static const struct flag list_flags[] = {
    {"all", .help = "also automatic ones that ended and need nothing", .type = FLAG_SWITCH},
    {"state", .help = "only those in this state",
     .words = WORDS("running", "paused", "complete", "failed", "aborted")},
    {0},
};

static const struct flag show_flags[] = {
    {"state", .help = "only the steps in this state",
     .words = WORDS("pending", "deferred", "running", "complete", "failed", "skipped")},
    {"select", "SELECTOR", .help = "only the steps of hosts that match"},
    {0},
};

static const struct flag wait_flags[] = {TIMEOUT_FLAG, {0}};
static const struct flag carry_on_flags[] = {WAIT_FLAG, TIMEOUT_FLAG, {0}};

const struct command rollout_commands[] = {
    {"rollout start", "CHECK...", "Fix these checks, in this order on each host",
     "muster rollout start l3-conf l3-agent --delay 30s --wait", start_flags, run_start},
    {"rollout list", NULL, "List rollouts", "muster rollout list --state paused", list_flags,
     run_list},
    {"rollout show", "ID", "Show what a rollout waits for, and each of its steps",
     "muster rollout show 7 --state failed", show_flags, run_show},
    {"rollout wait", "ID", "Follow a rollout until it ends, pauses or has only deferred hosts",
     "muster rollout wait 7 --timeout 1h", wait_flags, run_wait},
    {"rollout pause", "ID", "Start no more fixes until it is resumed", "muster rollout pause 7",
     NULL, run_steer},
    {"rollout resume", "ID", "Go on, accepting the failures so far and any changed check",
     "muster rollout resume 7 --wait", carry_on_flags, run_steer},
    {"rollout abort", "ID", "End a rollout; an agent finishes the fix that it is running",
     "muster rollout abort 7", NULL, run_steer},
    {"rollout retry", "ID", "Try the failed steps again, and go on",
     "muster rollout retry 7 --wait", carry_on_flags, run_steer},
    {0},
};
