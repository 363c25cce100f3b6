#include "formats/inventory_model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/typography.h"

#define BUILT_IN_GROUPS 2 /* `all` and `ungrouped`. */

const char *const address_variables[] = {"ansible_ssh_host", "ansible_host", NULL};

static int refuse_excess(size_t limit, const char *nouns, struct error *err)
{
    return error_invalid(err,
                         "the inventory exceeds the limit of %s %s; check its ranges, or split it",
                         count_text(limit).text, nouns);
}

static struct inventory_group *group_new(struct inventory *inventory, const char *name)
{
    struct inventory_group *group = NEW(struct inventory_group);
    group->name = xstrdup(name);
    group->priority = 1;
    index_add(&inventory->groups, group);
    return group;
}

void inventory_init(struct inventory *inventory)
{
    *inventory = (struct inventory){0};
    inventory->all = group_new(inventory, "all");
    inventory->ungrouped = group_new(inventory, "ungrouped");
}

void inventory_fini(struct inventory *inventory)
{
    INDEX_FOREACH(struct inventory_host, host, &inventory->hosts) {
        index_fini(&host->groups);
        free(host->name);
        free(host);
    }
    INDEX_FOREACH(struct inventory_group, group, &inventory->groups) {
        index_fini(&group->parents);
        free(group->name);
        free(group);
    }
    index_fini(&inventory->hosts);
    index_fini(&inventory->groups);
    free(inventory->misspelt);
}

static bool is_built_in(const struct inventory *inventory, const struct inventory_group *group)
{
    return group == inventory->all || group == inventory->ungrouped;
}

struct inventory_group *inventory_group(struct inventory *inventory, const char *name,
                                        struct error *err)
{
    struct inventory_group *group = index_find(&inventory->groups, name);
    if (group)
        return group;
    if (strlen(name) > NAME_LENGTH_MAX)
        name_check("group", name, err);
    else if (!text_is_utf8(name, strlen(name)))
        error_invalid(err, "the name of the group %s is not UTF-8; save the file as UTF-8", name);
    else if (inventory->groups.count == INVENTORY_GROUPS_MAX + BUILT_IN_GROUPS)
        refuse_excess(INVENTORY_GROUPS_MAX, "groups", err);
    else
        group = group_new(inventory, name);
    return group;
}

/* Mark a group and all above it with `visit`, and add the newly marked to `found`, if given. */
static void climb(struct inventory_group *group, size_t visit, struct index *found)
{
    if (group->visit == visit)
        return;
    group->visit = visit;
    if (found)
        index_add(found, group);
    INDEX_FOREACH(struct inventory_group, parent, &group->parents)
        climb(parent, visit, found);
}

int inventory_add_child(struct inventory *inventory, struct inventory_group *parent,
                        struct inventory_group *child, struct error *err)
{
    if ((parent == inventory->all && child != parent) || index_find(&child->parents, parent->name))
        return 0;
    if (is_built_in(inventory, child))
        return error_invalid(err, "the group %s cannot be a child of %s; remove it here",
                             child->name, parent->name);
    if (++inventory->children > INVENTORY_CHILDREN_MAX)
        return refuse_excess(INVENTORY_CHILDREN_MAX, "children", err);

    climb(parent, ++inventory->visits, NULL);
    if (child->visit == inventory->visits)
        return error_invalid(err,
                             "as a child of %s, the group %s would hold itself; break the cycle",
                             parent->name, child->name);
    index_add(&child->parents, parent);
    return 0;
}

int inventory_add_host(struct inventory *inventory, struct inventory_group *group, const char *name,
                       const struct inventory_addresses *addresses, struct error *err)
{
    if (++inventory->mentions > INVENTORY_MEMBERSHIPS_MAX)
        return refuse_excess(INVENTORY_MEMBERSHIPS_MAX, "mentions of hosts", err);
    struct inventory_host *host = index_find(&inventory->hosts, name);
    if (!host) {
        if (host_name_check(name, err) < 0)
            return -1;
        if (inventory->hosts.count == INVENTORY_HOSTS_MAX)
            return refuse_excess(INVENTORY_HOSTS_MAX, "hosts", err);
        host = NEW(struct inventory_host);
        host->name = xstrdup(name);
        index_add(&inventory->hosts, host);
    }
    if (!is_built_in(inventory, group) && !index_find(&host->groups, group->name))
        index_add(&host->groups, group);
    for (size_t i = 0; i < ADDRESS_VARIABLE_COUNT; i++) {
        if (addresses->of[i].kind != ADDRESS_UNSET)
            host->addresses.of[i] = addresses->of[i];
    }
    return 0;
}

int inventory_address_variable(struct inventory *inventory, const char *name)
{
    int variable = text_find(address_variables, name);
    if (variable >= 0 || inventory->misspelt)
        return variable;
    struct guess guess = {.word = name};
    for (size_t i = 0; i < ADDRESS_VARIABLE_COUNT; i++)
        guess_offer(&guess, address_variables[i]);
    if (guess.best && guess.distance <= 1) /* A distance of 2 would match ansible_port. */
        inventory->misspelt = xstrdup(name);
    return -1;
}

/* The address without blanks, curly quotes, and the brackets of IPv6. The caller frees it. */
static char *bare_address(const char *text)
{
    size_t length = strlen(text), quote;
    text = text_trim(text, &length);
    if ((quote = typography_quote(text)) && length >= 2 * quote &&
        typography_quote(text + length - quote)) {
        text += quote;
        length -= 2 * quote;
    }
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']' && strchr(text, ':');
    return bracketed ? xstrndup(text + 1, length - 2) : xstrndup(text, length);
}

int inventory_read_address(int variable, const char *text, struct inventory_addresses *addresses,
                           struct error *err)
{
    struct inventory_address *address = &addresses->of[variable];
    *address = (struct inventory_address){.kind = text ? ADDRESS_EMPTY : ADDRESS_NULL};
    if (!text || !*text)
        return 0;
    if (strstr(text, "{{") || strstr(text, "{%") || text_starts_with(text, "$ANSIBLE_VAULT")) {
        address->kind = ADDRESS_COMPUTED;
        return 0;
    }
    char *bare = bare_address(text);
    int rc = host_name_check(bare, err);
    address->kind = ADDRESS_GIVEN;
    snprintf(address->text, sizeof(address->text), "%s", bare);
    free(bare);
    /* The error does not quote the value: after a stray quote, it runs on into other variables. */
    return rc == 0 ? 0
                   : error_invalid(err,
                                   "%s must be a DNS name or an IP address, "
                                   "with no port, user or comment",
                                   address_variables[variable]);
}

int inventory_read_priority(const char *text, int64_t *priority, struct error *err)
{
    if (!text || text_to_count(text + (*text == '-'), 0, INT64_MAX, priority, err) < 0)
        return error_invalid(err, PRIORITY_VARIABLE " must be a whole number");
    if (*text == '-')
        *priority = -*priority;
    return 0;
}

static size_t depth_of(struct inventory_group *group)
{
    if (group->depth == 0) {
        group->depth = 1;
        INDEX_FOREACH(struct inventory_group, parent, &group->parents) {
            if (depth_of(parent) >= group->depth)
                group->depth = parent->depth + 1;
        }
    }
    return group->depth;
}

/* A variable's value is the host's own, else that of the last group by depth, priority and name,
 * else that of `all`. */
static const struct inventory_address *value_of(const struct inventory *inventory,
                                                const struct inventory_host *host,
                                                const struct index *groups, size_t variable)
{
    if (host->addresses.of[variable].kind != ADDRESS_UNSET)
        return &host->addresses.of[variable];
    struct inventory_group *best = NULL;
    INDEX_FOREACH(struct inventory_group, group, groups) {
        if (group->addresses.of[variable].kind != ADDRESS_UNSET &&
            (!best || depth_of(group) > depth_of(best) ||
             (depth_of(group) == depth_of(best) && group->priority >= best->priority)))
            best = group;
    }
    return &(best ? best : inventory->all)->addresses.of[variable];
}

static const struct inventory_address *address_of(const struct inventory *inventory,
                                                  const struct inventory_host *host,
                                                  const struct index *groups)
{
    const struct inventory_address *address = NULL;
    for (size_t variable = 0; variable < ADDRESS_VARIABLE_COUNT; variable++) {
        address = value_of(inventory, host, groups, variable);
        if (address->kind != ADDRESS_UNSET && address->kind != ADDRESS_NULL)
            break;
    }
    return address;
}

static json_t *group_names(const struct inventory *inventory, const struct index *groups)
{
    json_t *names = json_array();
    INDEX_FOREACH(struct inventory_group, group, groups) {
        if (!is_built_in(inventory, group))
            json_array_append_new(names, json_text(group->name));
    }
    return names;
}

static json_t *resolve_host(struct inventory *inventory, const struct inventory_host *host)
{
    struct index groups = {0};
    size_t visit = ++inventory->visits;
    INDEX_FOREACH(struct inventory_group, group, &host->groups)
        climb(group, visit, &groups);
    if (groups.count == 0)
        climb(inventory->ungrouped, visit, &groups);

    json_t *result = json_pack("{so}", "groups", group_names(inventory, &groups));
    const struct inventory_address *address = address_of(inventory, host, &groups);
    if (address->kind == ADDRESS_GIVEN)
        json_put_text(result, "address", address->text);
    if (address->kind == ADDRESS_COMPUTED)
        json_put_flag(result, "computed", true);
    index_fini(&groups);
    return result;
}

json_t *inventory_resolve(struct inventory *inventory, struct error *err)
{
    if (inventory->hosts.count == 0) {
        error_invalid(err, "the inventory names no host");
        return NULL;
    }
    json_t *hosts = json_object();
    size_t memberships = 0;
    INDEX_FOREACH(struct inventory_host, host, &inventory->hosts) {
        json_t *resolved = resolve_host(inventory, host);
        json_put(hosts, host->name, resolved);
        memberships += json_array_size(json_object_get(resolved, "groups"));
        if (memberships > INVENTORY_MEMBERSHIPS_MAX) {
            refuse_excess(INVENTORY_MEMBERSHIPS_MAX, "memberships of hosts in groups", err);
            json_decref(hosts);
            return NULL;
        }
    }
    json_t *result =
        json_pack("{soso}", "hosts", hosts, "groups", group_names(inventory, &inventory->groups));
    if (inventory->misspelt)
        json_put_text(result, "misspelt", inventory->misspelt);
    return result;
}
