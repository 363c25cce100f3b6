/* An inventory while it is being read: the hosts and groups that the readers of both formats fill
 * in. A reader adds the file and line to the errors that it gets from here. */
#ifndef FORMATS_INVENTORY_MODEL_H
#define FORMATS_INVENTORY_MODEL_H
#include "base/index.h"
#include "formats/inventory.h"

#define PRIORITY_VARIABLE "ansible_group_priority"

/* The variables that give an address. Ansible finds each one's value apart, and then takes the
 * first that has any: so a group's ansible_ssh_host outranks a host's own ansible_host. */
#define ADDRESS_VARIABLE_COUNT 2
extern const char *const address_variables[ADDRESS_VARIABLE_COUNT + 1];

/* A value of an address variable. Even one that gives no address overrides those of lower rank. */
struct inventory_address {
    enum { ADDRESS_UNSET, ADDRESS_NULL, ADDRESS_EMPTY, ADDRESS_COMPUTED, ADDRESS_GIVEN } kind;
    char text[NAME_LENGTH_MAX + 1];
};

struct inventory_addresses {
    struct inventory_address of[ADDRESS_VARIABLE_COUNT];
};

struct inventory_group {
    char *name;
    struct index parents;
    struct inventory_addresses addresses;
    int64_t priority;
    size_t depth; /* The longest way down from `all`; 0 until it is known. */
    size_t visit; /* The last walk that came here. */
    /* In INI, the line that first named it, until a section declares it. */
    size_t undeclared_line;
};

struct inventory_host {
    char *name;
    struct index groups; /* Those that name it, but for `all` and `ungrouped`. */
    struct inventory_addresses addresses;
};

struct inventory {
    struct index hosts, groups;
    struct inventory_group *all, *ungrouped;
    size_t mentions, children, visits;
    char *misspelt; /* The first variable that is nearly one of address_variables, or NULL. */
};

void inventory_init(struct inventory *inventory);
void inventory_fini(struct inventory *inventory);

/* Find a group, or make it. */
struct inventory_group *inventory_group(struct inventory *inventory, const char *name,
                                        struct error *err);
int inventory_add_child(struct inventory *inventory, struct inventory_group *parent,
                        struct inventory_group *child, struct error *err);
int inventory_add_host(struct inventory *inventory, struct inventory_group *group, const char *name,
                       const struct inventory_addresses *addresses, struct error *err);

/* The place of a variable in address_variables, or -1. */
int inventory_address_variable(struct inventory *inventory, const char *name);

/* `text` is NULL for a null value. */
int inventory_read_address(int variable, const char *text, struct inventory_addresses *addresses,
                           struct error *err);
int inventory_read_priority(const char *text, int64_t *priority, struct error *err);

/* The result that formats/inventory.h describes. */
json_t *inventory_resolve(struct inventory *inventory, struct error *err);
#endif
