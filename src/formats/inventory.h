/* Ansible inventories: INI, YAML, and the JSON of `ansible-inventory --list`.
 *
 * The result is {"hosts": {NAME: HOST}, "groups": [NAME]}, where a host has:
 *   groups    the names of all its groups, inherited ones too, in order
 *   address   optional: its ansible_ssh_host, or else its ansible_host
 *   computed  optional: true if that is a template or encrypted, so that only Ansible knows it
 * It may also have "misspelt": a variable whose name is nearly one of those two.
 * The groups `all` and `ungrouped` are left out. No other variable reaches the result or an error.
 */
#ifndef FORMATS_INVENTORY_H
#define FORMATS_INVENTORY_H
#include "base/json.h"

/* An inventory fills one subcloud, which has at most this many hosts. The other bounds keep a small
 * file with ranges or nested groups from taking unbounded time. Beyond any, it is refused. */
#define INVENTORY_HOSTS_MAX 10000
#define INVENTORY_GROUPS_MAX 10000
#define INVENTORY_CHILDREN_MAX 20000 /* Pairs of a parent and a child. */
/* Bounds the mentions of hosts, with ranges written out; and again the groups of all hosts. */
#define INVENTORY_MEMBERSHIPS_MAX 2000000

/* Errors begin "NAME:LINE:" if one line is to blame. The path "-" is standard input. */
json_t *inventory_load(const char *path, struct error *err);
json_t *inventory_parse(const char *name, const char *bytes, size_t length, struct error *err);
#endif
