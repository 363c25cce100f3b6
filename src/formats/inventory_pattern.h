/* Ansible's host patterns: web[01:20].example.net, shelf-[a:d], db:2222, [2001:db8::1]:22. */
#ifndef FORMATS_INVENTORY_PATTERN_H
#define FORMATS_INVENTORY_PATTERN_H
#include "formats/inventory_model.h"

/* Call inventory_add_host() for each host of a pattern, which may have ranges and a port. */
int inventory_add_pattern(struct inventory *inventory, struct inventory_group *group,
                          const char *pattern, const struct inventory_addresses *addresses,
                          struct error *err);
#endif
