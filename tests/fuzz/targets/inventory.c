/* An Ansible inventory, once as its look suggests and once as YAML. */
#include "formats/inventory.h"

#include <ctype.h>

#include "fuzz.h"

#define HOSTS_A_LINE_MAX 500
#define LETTERS 26

/* Ranges may stand for a million hosts, which is allowed but takes seconds. */
static bool has_wide_ranges(const char *text)
{
    double hosts = 1;
    bool bracketed = false;
    for (const char *c = text; *c && hosts <= HOSTS_A_LINE_MAX; c++) {
        bracketed = *c == '[' || (bracketed && (isalnum((unsigned char)*c) || *c == ':'));
        if (*c == '\n')
            hosts = 1;
        else if (bracketed && *c == ':')
            hosts *= isalpha((unsigned char)c[1]) ? LETTERS : 1 + (double)strtoul(c + 1, NULL, 10);
    }
    return hosts > HOSTS_A_LINE_MAX;
}

static void expect_sound_host(json_t *host, json_t *all_groups)
{
    json_t *groups = json_object_get(host, "groups");
    const char *before = NULL;
    assert(json_is_array(groups));
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const char *group = json_string_value(json_array_get(groups, i));
        assert(group && json_list_has(all_groups, group));
        assert(!before || strcmp(before, group) < 0);
        before = group;
    }
}

static void try_as(const char *file_name, struct input input)
{
    struct error err = {0};
    json_t *inventory = inventory_parse(file_name, input.bytes, input.length, &err);
    assert(inventory || text_starts_with(err.text, file_name));
    if (!succeeded(inventory, &err))
        return;

    json_t *groups = json_object_get(inventory, "groups"), *host;
    assert(!json_list_has(groups, "all") && !json_list_has(groups, "ungrouped"));
    const char *name;
    json_object_foreach(json_object_get(inventory, "hosts"), name, host) {
        assert(host_name_check(name, &err) == 0);
        expect_sound_host(host, groups);
    }
    json_decref(inventory);
}

void fuzz(struct input input)
{
    if (has_wide_ranges(input.text))
        return;
    try_as("hosts", input);
    try_as("hosts.yml", input);
}
