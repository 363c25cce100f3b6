#include "formats/inventory_yaml.h"

#include <stdio.h>

#include "formats/inventory_pattern.h"
#include "formats/yaml.h"

#define META "_meta"

struct group_reader {
    struct inventory *inventory;
    bool listed; /* It is the JSON form. */
    struct error *err;
};

/* Reads one host or child of a group. */
typedef int member_reader(struct group_reader *reader, struct inventory_group *group,
                          const char *name, json_t *value);

static bool is_null(const json_t *value)
{
    static const char *const spellings[] = {"Null", "NULL", NULL};
    return !value || json_is_null(value) || text_find(spellings, json_string_value(value)) >= 0;
}

/* The JSON form wraps what is tagged !unsafe or !vault in an object. */
static const char *text_of(const json_t *value)
{
    if (json_is_object(value))
        return json_get_text_or(value, "__ansible_unsafe", json_get_text(value, "__ansible_vault"));
    return json_string_value(value);
}

static int read_address(int variable, const json_t *value, struct inventory_addresses *addresses,
                        struct error *err)
{
    if (!is_null(value) && !text_of(value))
        return error_invalid(err, "%s must be text", address_variables[variable]);
    return inventory_read_address(variable, is_null(value) ? NULL : text_of(value), addresses, err);
}

/* `priority` is NULL for a host. */
static int read_variables(struct group_reader *reader, json_t *variables,
                          struct inventory_addresses *addresses, int64_t *priority)
{
    struct error *err = reader->err;
    if (!is_null(variables) && !json_is_object(variables))
        return error_invalid(err, "expected a mapping of variables here; check the indentation");

    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        int variable = inventory_address_variable(reader->inventory, name);
        if (variable >= 0 && read_address(variable, value, addresses, err) < 0)
            return error_within(err, name);
    }
    value = json_object_get(variables, PRIORITY_VARIABLE);
    if (value && priority && inventory_read_priority(text_of(value), priority, err) < 0)
        return error_within(err, PRIORITY_VARIABLE);
    return 0;
}

static int read_listed(struct group_reader *reader, struct inventory_group *group, json_t *names,
                       member_reader *read)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = text_of(json_array_get(names, i));
        int rc = name ? read(reader, group, name, NULL)
                      : error_invalid(reader->err, "expected a name here");
        if (rc < 0) {
            struct phrase place;
            snprintf(place.text, sizeof(place.text), "%zu", i);
            return error_within(reader->err, place.text);
        }
    }
    return 0;
}

static int read_members(struct group_reader *reader, struct inventory_group *group, json_t *members,
                        member_reader *read)
{
    if (is_null(members))
        return 0;
    if (json_is_string(members))
        return read(reader, group, json_string_value(members), NULL);
    if (json_is_array(members) && reader->listed)
        return read_listed(reader, group, members, read);
    if (json_is_array(members))
        return error_invalid(reader->err, "expected a mapping, not a list; write each entry as "
                                          "`NAME:` with no dash");
    const char *name;
    json_t *value;
    json_object_foreach(members, name, value) {
        if (read(reader, group, name, value) < 0)
            return error_within(reader->err, name);
    }
    return 0;
}

static int read_host(struct group_reader *reader, struct inventory_group *group,
                     const char *pattern, json_t *variables)
{
    struct inventory_addresses addresses = {0};
    if (read_variables(reader, variables, &addresses, NULL) < 0)
        return -1;
    return inventory_add_pattern(reader->inventory, group, pattern, &addresses, reader->err);
}

static member_reader read_group;

static int read_part(struct group_reader *reader, struct inventory_group *group, const char *key,
                     json_t *value)
{
    static const char *const keys[] = {"hosts", "children", "vars", NULL};
    if (text_equal(key, "hosts"))
        return read_members(reader, group, value, read_host);
    if (text_equal(key, "children"))
        return read_members(reader, group, value, read_group);
    if (text_equal(key, "vars"))
        return read_variables(reader, value, &group->addresses, &group->priority);
    return error_unknown_word(reader->err, "key of a group", key, keys);
}

/* `parent` is NULL at the top of the file. */
static int read_group(struct group_reader *reader, struct inventory_group *parent, const char *name,
                      json_t *parts)
{
    if (!parent && text_equal(name, "plugin") && json_is_string(parts))
        return error_invalid(reader->err, "this sets up a plugin; import what `ansible-inventory "
                                          "--list` prints for it");
    if (!is_null(parts) && !json_is_object(parts))
        return error_invalid(reader->err, "a group is a mapping of hosts, children and vars");
    struct inventory_group *group = inventory_group(reader->inventory, name, reader->err);
    if (!group ||
        (parent && inventory_add_child(reader->inventory, parent, group, reader->err) < 0))
        return -1;
    return read_members(reader, group, parts, read_part);
}

static int read_hostvars(struct group_reader *reader, struct inventory_group *group,
                         const char *name, json_t *variables)
{
    (void)group;
    struct inventory_host *host = index_find(&reader->inventory->hosts, name);
    return host ? read_variables(reader, variables, &host->addresses, NULL) : 0;
}

static int read_root(struct group_reader *reader, json_t *root)
{
    if (!is_null(root) && !json_is_object(root))
        return error_invalid(reader->err, "an inventory is a mapping of groups, such as `all:`");
    json_t *meta = json_object_get(root, META), *parts;
    reader->listed = meta != NULL;

    const char *name;
    json_object_foreach(root, name, parts) {
        if (!text_equal(name, META) && read_group(reader, NULL, name, parts) < 0)
            return error_within(reader->err, name);
    }
    if (read_members(reader, NULL, json_object_get(meta, "hostvars"), read_hostvars) == 0)
        return 0;
    error_within(reader->err, "hostvars");
    return error_within(reader->err, META);
}

int inventory_read_yaml(struct inventory *inventory, const char *name, const struct buf *text,
                        struct error *err)
{
    struct yaml_file *file = yaml_file_parse_ansible(name, text->data, text->length, err);
    if (!file)
        return -1;
    struct group_reader reader = {.inventory = inventory, .err = err};
    int rc = read_root(&reader, yaml_file_root(file)) < 0 ? yaml_file_blame(file, err) : 0;
    yaml_file_free(file);
    return rc;
}
