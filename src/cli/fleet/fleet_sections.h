/* The top-level keys of a fleet file. What lies within them is for the controller to judge. */
#ifndef CLI_FLEET_FLEET_SECTIONS_H
#define CLI_FLEET_FLEET_SECTIONS_H
#include "formats/yaml.h"

struct fleet_section {
    const char *name;
    const char *noun; /* For one of its entries. */
};

const struct fleet_section *fleet_section_named(const char *key); /* Or NULL. */

/* Such a key starts with "x-" or ".", and is ignored. */
bool fleet_key_holds_anchors(const char *key);

/* Whether the file has a key that is not ignored. */
bool fleet_file_declares(const struct yaml_file *file);

/* Whether it has, and each of them is a section that holds a mapping or nothing. */
bool fleet_file_has_only_sections(const struct yaml_file *file);
#endif
