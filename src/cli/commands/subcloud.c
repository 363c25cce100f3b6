#include "cli/commands/subcloud.h"

#include <stdio.h>

#include "cli/commands/subcloud_import.h"
#include "cli/fleet/fleet_document.h"
#include "cli/frame/resource.h"

#define ROUTE "/subclouds"
#define MANAGEMENT_WORDS WORDS("managed", "observed", "unmanaged")
#define STATUS_WORDS WORDS("in-sync", "out-of-sync", "unknown")

static int locate(const struct call *call, struct api_object *object)
{
    return api_object_locate(object, "subcloud", ROUTE, call_argument(call, 0), call->err);
}

static int run_list(struct call *call)
{
    static const struct column columns[] = {
        {"NAME", "name", CELL_TEXT},
        {"GROUP", "group", CELL_TEXT},
        {"MANAGEMENT", "management", CELL_TEXT},
        {"AVAILABILITY", "availability", CELL_STATE},
        {"SYNC", "sync", CELL_STATE},
        {"HOSTS", "hosts", CELL_TEXT},
        {"LABELS", "labels", CELL_TEXT},
        {0},
    };
    return resource_list(call, ROUTE, columns, "subclouds");
}

static void print_subcloud(json_t *subcloud)
{
    static const struct column fields[] = {
        {"Name", "name", CELL_TEXT},
        {"Description", "description", CELL_TEXT},
        {"Group", "group", CELL_TEXT},
        {"Access", "access", CELL_TEXT},
        {"Management", "management", CELL_TEXT},
        {"Availability", "availability", CELL_STATE},
        {"Sync", "sync", CELL_STATE},
        {"Hosts", "hosts", CELL_TEXT},
        {"Address", "address", CELL_TEXT},
        {"Port", "port", CELL_DIGITS},
        {"Region", "region", CELL_TEXT},
        {"Credentials", "credentials", CELL_TEXT},
        {"Issuer", "issuer", CELL_TEXT},
        {"Timezone", "timezone", CELL_TEXT},
        {"Labels", "labels", CELL_TEXT},
        {"Vars", "vars", CELL_TEXT},
        {0},
    };
    static const struct column columns[] = {
        {"CHECK", "name", CELL_TEXT},
        {"STATUS", "status", CELL_STATE},
        {"OBSERVED", "observed_at", CELL_TIME},
        {"REASON", "reason", CELL_TEXT},
        {0},
    };
    static const struct column details[] = {
        {"Software version", "software_version", CELL_TEXT},
        {"Its own alarms", "alarms", CELL_TEXT},
        {0},
    };
    record_print(fields, subcloud);
    if (json_is_object(json_object_get(subcloud, "details"))) {
        putchar('\n');
        record_print(details, json_object_get(subcloud, "details"));
    }
    table_print_members(columns, json_object_get(subcloud, "checks"));
}

static int run_show(struct call *call)
{
    struct api_object object;
    if (locate(call, &object) < 0)
        return -1;
    return resource_request(call, "GET", object.route, NULL, print_subcloud);
}

/* The flags as a subcloud's keys. An empty value becomes null, which removes the key. */
static json_t *spec_from_flags(const struct call *call)
{
    json_t *spec = call_own_flags(call), *value;
    const char *key;
    json_object_foreach(call->flags, key, value) {
        if (text_equal(json_string_value(value), ""))
            json_put(spec, key, json_null());
    }
    if (fleet_document_inline_ca(spec, call->err) < 0) {
        json_decref(spec);
        return NULL;
    }
    if (json_object_del(spec, "label") == 0) {
        json_t *labels = json_object();
        json_put(spec, "labels", labels);
        if (labels_parse(json_object_get(call->flags, "label"), 0, labels, call->err) < 0) {
            json_decref(spec);
            return NULL;
        }
    }
    return spec;
}

static int run_add(struct call *call)
{
    struct api_object object;
    if (locate(call, &object) < 0)
        return -1;
    json_t *spec = spec_from_flags(call);
    if (!spec)
        return EXIT_USAGE;
    json_put_text(spec, "name", call_argument(call, 0));
    snprintf(object.route, sizeof(object.route), ROUTE);
    return resource_change(call, "POST", &object, spec, "Added");
}

/* Takes over `spec`. */
static int patch(struct call *call, json_t *spec, const char *done)
{
    struct api_object object;
    if (locate(call, &object) == 0)
        return resource_change(call, "PATCH", &object, spec, done);
    json_decref(spec);
    return -1;
}

static int run_update(struct call *call)
{
    json_t *spec = spec_from_flags(call);
    if (!spec)
        return EXIT_USAGE;
    if (json_object_size(spec) > 0)
        return patch(call, spec, "Updated");
    json_decref(spec);
    return usage_error(call->err, "give a flag that says what to change");
}

static int run_delete(struct call *call)
{
    return resource_delete(call, "subcloud", ROUTE, "Deleted");
}

static int run_manage(struct call *call)
{
    return patch(call, json_pack("{ss}", "management", "managed"), "Now managing");
}

static int run_unmanage(struct call *call)
{
    return patch(call, json_pack("{ss}", "management", "unmanaged"), "No longer managing");
}

static const struct flag list_flags[] = {
    {"select", "SELECTOR", .help = "only those that match, such as region=eu"},
    {"group", "NAME", .help = "only those in this group"},
    {"availability", .help = "only those in this state", .words = WORDS("online", "offline")},
    {"management", .help = "only those in this state", .words = MANAGEMENT_WORDS},
    {"sync", .help = "only those with this overall status", .words = STATUS_WORDS},
    {"check", "NAME", .help = "only those that this check applies to"},
    {"status", .help = "only those where --check has this status", .words = STATUS_WORDS},
    {0},
};

static const struct flag spec_flags[] = {
    {"group", "NAME", .help = "its group"},
    {"access", .help = "how it is reached", .words = WORDS("agent", "starlingx", "none")},
    {"management", .help = "whether it is audited and fixed", .words = MANAGEMENT_WORDS},
    {"address", "ADDRESS", .help = "its host name or IP address; empty removes it"},
    {"credentials", "SECRET", .help = "the secret with its Keystone user; empty removes it"},
    {"issuer", "SECRET", .help = "the secret with the root CA that signs its intermediate"},
    {"ca", "FILE", .help = "the PEM root that its certificates chain to; empty removes it"},
    {"port", "PORT", .help = "its Keystone's, if not 5001; empty removes it"},
    {"region", "NAME", .help = "its region in Keystone's catalog; empty removes it"},
    {"timezone", "ZONE", .help = "such as Europe/Berlin; empty removes it"},
    {"description", "TEXT", .help = "a note for people; empty removes it"},
    {"label", "KEY=VALUE", "set a label, or remove one with KEY-; repeatable", .type = FLAG_LIST},
    {0},
};

const struct command subcloud_commands[] = {
    {"subcloud list", NULL, "List subclouds",
     "muster subcloud list --select region=eu --sync out-of-sync", list_flags, run_list},
    {"subcloud show", "NAME", "Show a subcloud and the status of its checks",
     "muster subcloud show berlin-1", NULL, run_show},
    {"subcloud add", "NAME", "Add a subcloud",
     "muster subcloud add berlin-1 --timezone Europe/Berlin --label region=eu", spec_flags,
     run_add},
    {"subcloud update", "NAME", "Change a subcloud's settings or labels",
     "muster subcloud update berlin-1 --label tier=gold --label canary-", spec_flags, run_update},
    {"subcloud delete", "NAME", "Delete a subcloud with its hosts, and lock their agents out",
     "muster subcloud delete berlin-1", NULL, run_delete},
    {"subcloud manage", "NAME", "Audit a subcloud again", "muster subcloud manage berlin-1", NULL,
     run_manage},
    {"subcloud unmanage", "NAME", "Stop auditing a subcloud", "muster subcloud unmanage berlin-1",
     NULL, run_unmanage},
    {"subcloud import", "FILE", "Observe the StarlingX subclouds in dcmanager's JSON list",
     "muster subcloud import list.json --credentials stx --ca dc-root.pem", subcloud_import_flags,
     subcloud_import_run},
    {0},
};
