#include "cli/commands/alarm.h"

#include <stdio.h>

#include "cli/frame/resource.h"
#include "cli/output/terminal.h"

static const char *const severities[] = {"critical", "major", "minor", "warning", NULL};

static int run_list(struct call *call)
{
    struct column columns[] = {
        {"SEVERITY", "severity", CELL_STATE},
        {"ID", "id", CELL_TEXT},
        {"NAME", "name", CELL_TEXT},
        {"ENTITY", "entity", CELL_TEXT},
        {"RAISED", "raised_at", CELL_TIME},
        {"REASON", "reason", CELL_TEXT},
        {"SUPPRESSED", "suppressed", CELL_TEXT},
        {0},
    };
    if (json_get_flag(call->flags, "all"))
        return resource_list(call, "/alarms?include_suppressed=true", columns, "alarms");
    columns[ARRAY_LEN(columns) - 2] = (struct column){0};
    return resource_list(call, "/alarms", columns, "alarms");
}

static int run_summary(struct call *call)
{
    static const struct column fields[] = {
        {"Critical", "critical", CELL_TEXT},
        {"Major", "major", CELL_TEXT},
        {"Minor", "minor", CELL_TEXT},
        {"Warning", "warning", CELL_TEXT},
        {0},
    };
    json_t *status = client_request(call->client, "GET", "/status", NULL, call->err);
    if (!status)
        return -1;
    if (call->json)
        print_json(json_object_get(status, "alarms"));
    else
        record_print(fields, json_object_get(status, "alarms"));
    json_decref(status);
    return 0;
}

static int change_rule(struct call *call, const char *method, void (*print)(json_t *rule))
{
    if (name_check("alarm", call_argument(call, 0), call->err) < 0)
        return -1;
    struct buf route = {0};
    buf_printf(&route, "/suppressions/%s", call_argument(call, 0));
    route_add_query(&route, "entity", json_get_text(call->flags, "entity"));
    int rc = resource_request(call, method, buf_text(&route), NULL, print);
    buf_fini(&route);
    return rc;
}

static void print_rule(const char *done, const json_t *rule)
{
    const char *entity = json_get_text(rule, "entity");
    print_line("%s %s %s%s%s.", done, json_get_text_or(rule, "id", ""),
               json_get_text_or(rule, "name", ""), entity ? " for " : "", entity ? entity : "");
}

static void print_suppressed(json_t *rule)
{
    print_rule("Suppressed", rule);
}

static void print_unsuppressed(json_t *rule)
{
    print_rule("Unsuppressed", rule);
}

static int run_suppress(struct call *call)
{
    return change_rule(call, "PUT", print_suppressed);
}

static int run_unsuppress(struct call *call)
{
    return change_rule(call, "DELETE", print_unsuppressed);
}

static int run_suppressions(struct call *call)
{
    static const struct column columns[] = {
        {"ID", "id", CELL_TEXT},
        {"NAME", "name", CELL_TEXT},
        {"ENTITY", "entity", CELL_TEXT},
        {"SINCE", "created_at", CELL_TIME},
        {0},
    };
    return resource_list(call, "/suppressions", columns, "suppressions");
}

static const struct flag list_flags[] = {
    {"select", "SELECTOR", .help = "only those of matching subclouds and hosts"},
    {"subcloud", "NAME", .help = "only those of this subcloud"},
    {"severity", .help = "only those of this severity", .words = severities},
    {"name", "ALARM", .help = "only those with this name or id"},
    {"all", .help = "include the suppressed", .type = FLAG_SWITCH},
    {0},
};

static const struct flag rule_flags[] = {
    {"entity", "ENTITY", .help = "for this entity alone, as `alarm list` writes it"},
    {0},
};

const struct command alarm_commands[] = {
    {"alarm list", NULL, "List the active alarms", "muster alarm list --severity critical",
     list_flags, run_list},
    {"alarm summary", NULL, "Count the active alarms by severity", "muster alarm summary", NULL,
     run_summary},
    {"alarm suppress", "ALARM", "Hide an alarm, given by name or id, and stop delivering it",
     "muster alarm suppress clock-skew --entity subcloud=berlin-1.host=db", rule_flags,
     run_suppress},
    {"alarm unsuppress", "ALARM", "Undo a suppression", "muster alarm unsuppress 200.103",
     rule_flags, run_unsuppress},
    {"alarm suppressions", NULL, "List the suppressions", "muster alarm suppressions", NULL,
     run_suppressions},
    {0},
};
