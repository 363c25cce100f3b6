#include "cli/commands/rollout.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/rollout_request.h"
#include "cli/commands/rollout_wait.h"
#include "cli/frame/command_table.h"
#include "cli/frame/resource.h"
#include "cli/frame/waiting.h"
#include "cli/output/terminal.h"
#include "cli/views/plan_view.h"
#include "cli/views/rollout_view.h"

static int locate(struct call *call, const char *id, struct api_object *object)
{
    return api_object_locate(object, "rollout", "/rollouts", id, call->err);
}

static json_t *post(struct call *call, const char *route, json_t *body)
{
    json_t *reply = client_request(call->client, "POST", route, body, call->err);
    json_decref(body);
    return reply;
}

/* Make a request whose reply is a rollout; then print that, or with --wait follow it. */
static int post_and_follow(struct call *call, const char *route, json_t *body,
                           void (*print)(json_t *rollout))
{
    if (waiting_check_flags(call) != 0) {
        json_decref(body);
        return EXIT_USAGE;
    }
    json_t *reply = post(call, route, body);
    if (!reply)
        return -1;
    size_t i;
    const json_t *warning;
    json_array_foreach(json_object_get(reply, "warnings"), i, warning)
        print_note("warning: %s", json_is_string(warning) ? json_string_value(warning) : "");
    int rc = 0;
    const char *id = json_get_text(reply, "id");
    if (id && json_get_flag(call->flags, "wait")) {
        print_note("Following rollout %s, which goes on even if you stop this.", id);
        rc = rollout_wait(call, id, json_object_get(reply, "lacking"));
    } else if (call->json) {
        print_json(reply);
    } else {
        print(reply);
    }
    json_decref(reply);
    return rc;
}

static int preview_start(struct call *call)
{
    json_t *preview = post(call, "/rollouts?dry_run=true", rollout_request_body(call));
    if (!preview)
        return -1;
    const char *plan = json_get_text(preview, "plan");
    char *command = plan ? rollout_request_command(call, plan) : NULL;
    if (call->json)
        print_json(preview);
    else if (json_get_flag(preview, "nothing_to_do"))
        rollout_print_started(preview);
    else
        plan_print(preview, command);
    free(command);
    json_decref(preview);
    return 0;
}

static int run_start(struct call *call)
{
    if (rollout_request_check(call) != 0)
        return EXIT_USAGE;
    if (json_get_flag(call->flags, "dry-run"))
        return preview_start(call);
    return post_and_follow(call, "/rollouts", rollout_request_body(call), rollout_print_started);
}

static int run_undo(struct call *call)
{
    struct api_object object;
    if (locate(call, call_argument(call, 0), &object) < 0)
        return -1;
    bool dry_run = json_get_flag(call->flags, "dry-run");
    char *route = xasprintf("%s/undo%s", object.route, dry_run ? "?dry_run=true" : "");
    json_t *body = json_pack("{sO* sO*}", "select", json_object_get(call->flags, "select"), "now",
                             json_object_get(call->flags, "now"));
    int rc = dry_run ? resource_request(call, "POST", route, body, plan_print_undo)
                     : post_and_follow(call, route, body, rollout_print_started);
    free(route);
    return rc;
}

static int run_list(struct call *call)
{
    bool all = json_get_flag(call->flags, "all");
    return resource_list_whole(call, all ? "/rollouts?all=true" : "/rollouts", rollout_print_list,
                               "rollouts");
}

static int put_steps(struct call *call, const struct api_object *object, json_t *rollout)
{
    struct buf route = {0};
    buf_printf(&route, "%s/steps", object->route);
    route_add_query(&route, "state", json_get_text(call->flags, "state"));
    route_add_query(&route, "select", json_get_text(call->flags, "select"));
    json_t *steps = resource_gather(call, buf_text(&route));
    buf_fini(&route);
    return json_object_set_new(rollout, "steps", steps);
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
    return rollout_wait(call, call_argument(call, 0), NULL);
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

static int run_abort(struct call *call)
{
    bool all = json_get_flag(call->flags, "all");
    if (!all && !call_argument(call, 0))
        return usage_error(call->err, "ID is missing; name the rollout to abort, or give --all");
    if (all && call_argument(call, 0))
        return usage_error(call->err, "name a rollout or give --all, but not both");
    return all ? resource_request(call, "POST", "/rollouts/abort", NULL, rollout_print_aborted)
               : run_steer(call);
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
    {"all", .help = "every check that has a fix and is out of sync", .type = FLAG_SWITCH},
    {"select", "SELECTOR", .help = "only the hosts that match"},
    {"policy", "POLICY", .help = "follow this policy, not `default`; other flags override it"},
    {"waves", "SIZES", .help = "subclouds done by the end of each wave, such as 1,10%"},
    {"first", "SELECTOR", .help = "those that match go first"},
    {"soak", "DURATION", "how long a host must stay well after its step", .type = FLAG_DURATION},
    {"undo", .help = "undo a step that fails or cannot be confirmed", .type = FLAG_SWITCH},
    {"no-undo", .help = "do not, whatever the policy says", .type = FLAG_SWITCH},
    {"confirm-within", "DURATION", "a host undoes a step not confirmed by then (default 5m)",
     .type = FLAG_DURATION},
    {"min-available", "N", "hosts of each subcloud that must stay in service", .type = FLAG_AMOUNT},
    {"max-parallel", "N", "subclouds at once (default 1)", .type = FLAG_COUNT},
    {"hosts-at-once", "N", "hosts at once in each subcloud (default 1)", .type = FLAG_COUNT},
    {"delay", "DURATION", "from one host's finish to the next one's start", .type = FLAG_DURATION},
    {"canary", "N", "subclouds that must succeed before the rest start", .type = FLAG_AMOUNT},
    {"gate", "CHECK", "must be in sync after each host; may be repeated", .type = FLAG_LIST},
    {"max-failures", "N|N%", "failed hosts to put up with before pausing (default 0)",
     .type = FLAG_SHARE},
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
    {"plan", "ID", .help = "start only if the dry run with this plan still holds"},
    WAIT_FLAG,
    TIMEOUT_FLAG,
    {0},
};

static const struct flag undo_flags[] = {
    {"select", "SELECTOR", .help = "only the hosts that match"},
    {"now", .help = "do not wait for maintenance windows", .type = FLAG_SWITCH},
    {"dry-run", .help = "print the plan and change nothing", .type = FLAG_SWITCH},
    WAIT_FLAG,
    TIMEOUT_FLAG,
    {0},
};

static const struct flag abort_flags[] = {
    {"all", .help = "every rollout that is running or paused", .type = FLAG_SWITCH},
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
     .words = WORDS("pending", "deferred", "running", "soaking", "complete", "failed", "undone",
                    "skipped")},
    {"select", "SELECTOR", .help = "only the steps of hosts that match"},
    {0},
};

static const struct flag wait_flags[] = {TIMEOUT_FLAG, {0}};
static const struct flag carry_on_flags[] = {WAIT_FLAG, TIMEOUT_FLAG, {0}};

const struct command rollout_commands[] = {
    {"rollout start", "[CHECK...]", "Fix these checks, or with --all whatever is out of sync",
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
    {"rollout abort", "[ID]", "End a rollout; an agent finishes the fix that it is running",
     "muster rollout abort 7", abort_flags, run_abort},
    {"rollout retry", "ID", "Try the failed and undone steps again, and go on",
     "muster rollout retry 7 --wait", carry_on_flags, run_steer},
    {"rollout undo", "ID", "Put back what a rollout has changed, as a new rollout",
     "muster rollout undo 7 --wait", undo_flags, run_undo},
    {0},
};
