#include "cli/commands/host_import.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host_name.h"
#include "cli/frame/resource.h"
#include "cli/output/terminal.h"
#include "cli/views/report_view.h"
#include "formats/inventory.h"

#define MEMBER "true" /* The value of a group's label. */

struct inventory_import {
    json_t *groups;   /* The set of the inventory's groups that can be labels. */
    json_t *hosts;    /* As the API takes them. */
    json_t *left_out; /* The set of groups that cannot be labels, though they have hosts. */
    json_t *known;    /* The labels of the hosts that the subcloud has, by name. */
    json_t *folded;   /* Their names, by host_name_fold(). */
};

static bool can_be_label(const char *group)
{
    struct error ignored;
    return name_check("label", group, &ignored) == 0 &&
           text_find(WORDS("subcloud", "group", "host"), group) < 0;
}

static json_t *declare(struct inventory_import *import, json_t *host)
{
    json_t *labels = json_object(), *member = json_string(MEMBER), *group;
    size_t i;
    json_array_foreach(json_object_get(host, "groups"), i, group) {
        const char *name = json_string_value(group);
        json_object_set(json_object_get(import->groups, name) ? labels : import->left_out, name,
                        member);
    }
    json_decref(member);
    return json_pack("{sosO*}", "labels", labels, "address", json_object_get(host, "address"));
}

static void import_init(struct inventory_import *import, json_t *inventory)
{
    *import = (struct inventory_import){json_object(), json_object(), json_object(), json_object(),
                                        json_object()};
    size_t i;
    const char *name;
    json_t *item;
    json_array_foreach(json_object_get(inventory, "groups"), i, item) {
        if (can_be_label(json_string_value(item)))
            json_put_flag(import->groups, json_string_value(item), true);
    }
    json_object_foreach(json_object_get(inventory, "hosts"), name, item)
        json_put(import->hosts, name, declare(import, item));
}

static void import_fini(struct inventory_import *import)
{
    json_decref(import->groups);
    json_decref(import->hosts);
    json_decref(import->left_out);
    json_decref(import->known);
    json_decref(import->folded);
}

static void remember_host(void *context, json_t *host)
{
    struct inventory_import *import = context;
    const char *name = json_get_text_or(host, "name", "");
    json_object_set(import->known, name, json_object_get(host, "labels"));
    json_put_text(import->folded, host_name_fold(name).text, name);
}

/* Remove the labels of groups that a host has left, or it would go on getting their checks and
 * fixes. */
static void drop_former_groups(const struct inventory_import *import, const char *name,
                               json_t *labels)
{
    if (!json_object_get(import->known, name))
        name = json_get_text_or(import->folded, host_name_fold(name).text, name);
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(import->known, name), key, value) {
        if (!json_object_get(labels, key) && json_object_get(import->groups, key) &&
            text_equal(json_string_value(value), MEMBER))
            json_put(labels, key, json_null());
    }
}

/* Ansible takes web01 and WEB01 for two hosts, so say that Muster does not. */
static void note_spellings(const struct inventory_import *import)
{
    json_t *seen = json_copy(import->folded), *host;
    const char *name;
    size_t count = 0;
    json_object_foreach(import->hosts, name, host) {
        struct host_name folded = host_name_fold(name);
        const char *other = json_get_text(seen, folded.text);
        if (!other)
            json_put_text(seen, folded.text, name);
        else if (!json_object_get(import->known, name) && count++ == 0)
            print_note("%s and %s are one host, since they are spellings of one name.", name,
                       other);
    }
    if (count > 1)
        print_note("The same goes for %s.", count_of(count - 1, "more name").text);
    json_decref(seen);
}

static int send_hosts(struct call *call, struct inventory_import *import, const char *subcloud)
{
    struct buf route = {0};
    char *selector = xasprintf("subcloud=%s", subcloud);
    buf_add_text(&route, "/hosts");
    route_add_query(&route, "select", selector);
    int rc = client_each(call->client, buf_text(&route), remember_host, import, call->err);

    const char *name;
    json_t *host;
    json_object_foreach(import->hosts, name, host)
        drop_former_groups(import, name, json_object_get(host, "labels"));
    note_spellings(import);

    buf_truncate(&route, 0);
    buf_printf(&route, "/subclouds/%s/hosts", subcloud);
    route_add_query(&route, "dry_run", json_get_flag(call->flags, "dry-run") ? "true" : NULL);
    if (rc == 0)
        rc = resource_request(call, "POST", buf_text(&route),
                              json_pack("{sO}", "hosts", import->hosts), report_print);
    free(selector);
    buf_fini(&route);
    return rc;
}

static void note_omissions(const struct inventory_import *import, json_t *inventory)
{
    const char *name, *first = NULL;
    json_t *item;
    json_object_foreach(import->left_out, name, item)
        print_note("The group %s is left out, since a label cannot have that name. To select its "
                   "hosts, make it the child of another group.",
                   name);

    size_t computed = 0;
    json_object_foreach(json_object_get(inventory, "hosts"), name, item) {
        if (json_get_flag(item, "computed") && computed++ == 0)
            first = name;
    }
    if (computed > 0)
        print_note("No address is imported for %s (%s%s), whose ansible_host is a template or "
                   "encrypted.",
                   count_of(computed, "host").text, first, computed > 1 ? ", ..." : "");
    if (json_get_text(inventory, "misspelt"))
        print_note(
            "The variable %s gives no address, here or in Ansible. Did you mean ansible_host?",
            json_get_text(inventory, "misspelt"));
}

static void note_variable_folders(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (const char *const *name = WORDS("group_vars", "host_vars"); *name; name++) {
        char *folder = xasprintf("%.*s%s", slash ? (int)(slash - path + 1) : 0, path, *name);
        if (!text_equal(path, "-") && access(folder, F_OK) == 0)
            print_note("%s is not read. If it sets ansible_host, import what `ansible-inventory "
                       "--list` prints.",
                       folder);
        free(folder);
    }
}

int host_import_run(struct call *call)
{
    const char *path = json_get_text(call->flags, "inventory");
    const char *subcloud = json_get_text(call->flags, "subcloud");
    json_t *inventory =
        name_check("subcloud", subcloud, call->err) < 0 ? NULL : inventory_load(path, call->err);
    if (!inventory)
        return -1;

    struct inventory_import import;
    import_init(&import, inventory);
    note_omissions(&import, inventory);
    note_variable_folders(path);
    json_decref(inventory);
    int rc = send_hosts(call, &import, subcloud);
    import_fini(&import);
    return rc;
}

const struct flag host_import_flags[] = {
    {"inventory", "FILE", "an Ansible inventory (INI, YAML or JSON), or - for standard input",
     .letter = 'i', .required = true},
    {"subcloud", "NAME", "the hosts' subcloud, which is created if need be", .required = true},
    {"dry-run", .help = "only show the changes", .type = FLAG_SWITCH},
    {0},
};
