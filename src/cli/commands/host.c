#include "cli/commands/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/host_import.h"
#include "cli/frame/resource.h"

int host_locate(const struct call *call, struct api_object *object)
{
    const char *name = call_argument(call, 0), *slash = strchr(name, '/');
    if (!slash)
        return usage_error(call->err, "write a host as SUBCLOUD/HOST; `muster host list` has them");
    char *subcloud = xstrndup(name, (size_t)(slash - name));
    snprintf(object->route, sizeof(object->route), "/subclouds/%s/hosts%s", subcloud, slash);
    snprintf(object->title, sizeof(object->title), "host %s", name);
    int rc = name_check("subcloud", subcloud, call->err);
    free(subcloud);
    return rc < 0 ? -1 : host_name_check(slash + 1, call->err);
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"SUBCLOUD", "subcloud", CELL_TEXT},
        {"HOST", "name", CELL_TEXT},
        {"ADMIN", "admin", CELL_STATE},
        {"AVAILABILITY", "availability", CELL_STATE},
        {"SYNC", "sync", CELL_STATE},
        {"ADDRESS", "address", CELL_TEXT},
        {"LABELS", "labels", CELL_TEXT},
        {"REASONS", "reasons", CELL_TEXT},
        {0},
    };
    return resource_list(call, "/hosts", columns, "hosts");
}

static void print_networks(const json_t *networks)
{
    static const struct column columns[] = {
        {"NETWORK", "name", CELL_TEXT},
        {"HEARTBEATS", "state", CELL_STATE},
        {"LAST HEARD", "last_heard_at", CELL_TIME},
        {0},
    };
    struct table table = {.columns = columns};
    for (size_t i = 0; i < json_array_size(networks); i++)
        table_add(&table, json_array_get(networks, i));
    if (table.rows > 0)
        putchar('\n');
    table_print(&table);
    table_fini(&table);
}

static void print_host(json_t *host)
{
    static const struct column fields[] = {
        {"Name", "name", CELL_TEXT},
        {"Subcloud", "subcloud", CELL_TEXT},
        {"Admin", "admin", CELL_STATE},
        {"Availability", "availability", CELL_STATE},
        {"Reasons", "reasons", CELL_TEXT},
        {"Sync", "sync", CELL_STATE},
        {"Address", "address", CELL_TEXT},
        {"Labels", "labels", CELL_TEXT},
        {"Vars", "vars", CELL_TEXT},
        {"Joined", "joined", CELL_TEXT},
        {"Connected", "connected", CELL_TEXT},
        {"Last heard", "last_heard_at", CELL_TIME},
        {"Agent version", "version", CELL_TEXT},
        {"Read-only", "read_only", CELL_TEXT},
        {"Checks", "audits", CELL_TEXT},
        {"Run by itself", "standing_audits", CELL_TEXT},
        {0},
    };
    record_print(fields, host);
    print_networks(json_object_get(host, "networks"));
}

static int run_show(struct call *call)
{
    struct api_object object;
    int rc = host_locate(call, &object);
    return rc ? rc : resource_request(call, "GET", object.route, NULL, print_host);
}

/* Takes over `body`. */
static int change(struct call *call, const char *method, json_t *body, const char *done)
{
    struct api_object object;
    int rc = host_locate(call, &object);
    if (rc == 0)
        return resource_change(call, method, &object, body, done);
    json_decref(body);
    return rc;
}

static int run_label(struct call *call)
{
    json_t *labels = json_object();
    if (labels_parse(call->arguments, 1, labels, call->err) == 0)
        return change(call, "PATCH", json_pack("{so}", "labels", labels), "Labelled");
    json_decref(labels);
    return EXIT_USAGE;
}

static int run_lock(struct call *call)
{
    return change(call, "PATCH", json_pack("{ss}", "admin", "locked"), "Locked");
}

static int run_unlock(struct call *call)
{
    return change(call, "PATCH", json_pack("{ss}", "admin", "unlocked"), "Unlocked");
}

static int run_delete(struct call *call)
{
    return change(call, "DELETE", NULL, "Deleted");
}

static const struct flag list_flags[] = {
    {"select", "SELECTOR", .help = "only those that match, such as role=db"},
    {"subcloud", "NAME", .help = "only those of this subcloud"},
    {"availability", .help = "only those in this state",
     .words = WORDS("available", "degraded", "failed", "offline")},
    {"admin", .help = "only those in this state", .words = WORDS("unlocked", "locked")},
    {0},
};

const struct command host_commands[] = {
    {"host list", NULL, "List hosts", "muster host list --subcloud berlin-1", list_flags, run_list},
    {"host show", "SUBCLOUD/HOST", "Show a host", "muster host show berlin-1/db", NULL, run_show},
    {"host import", NULL, "Declare the hosts of an Ansible inventory, with its groups as labels",
     "muster host import -i multinode --subcloud berlin-1", host_import_flags, host_import_run},
    {"host label", "SUBCLOUD/HOST KEY=VALUE...", "Set a host's labels, or remove one with KEY-",
     "muster host label berlin-1/db role=db canary-", NULL, run_label},
    {"host lock", "SUBCLOUD/HOST", "Mark a host as under maintenance",
     "muster host lock berlin-1/db", NULL, run_lock},
    {"host unlock", "SUBCLOUD/HOST", "Put a locked host back in service",
     "muster host unlock berlin-1/db", NULL, run_unlock},
    {"host delete", "SUBCLOUD/HOST", "Delete a host and lock its agent out",
     "muster host delete berlin-1/db", NULL, run_delete},
    {0},
};
