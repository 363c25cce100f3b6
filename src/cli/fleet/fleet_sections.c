#include "cli/fleet/fleet_sections.h"

const struct fleet_section *fleet_section_named(const char *key)
{
    static const struct fleet_section sections[] = {
        {"vars", "variable"}, {"groups", "group"},    {"subclouds", "subcloud"},
        {"checks", "check"},  {"policies", "policy"},
    };
    for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
        if (text_equal(sections[i].name, key))
            return &sections[i];
    }
    return NULL;
}

bool fleet_key_holds_anchors(const char *key)
{
    return text_starts_with(key, "x-") || key[0] == '.';
}

bool fleet_file_declares(const struct yaml_file *file)
{
    const char *key;
    json_t *value;
    json_object_foreach(yaml_file_root(file), key, value) {
        if (!fleet_key_holds_anchors(key))
            return true;
    }
    return false;
}

bool fleet_file_has_only_sections(const struct yaml_file *file)
{
    const char *key;
    json_t *value;
    json_object_foreach(yaml_file_root(file), key, value) {
        bool is_section =
            fleet_section_named(key) && (json_is_object(value) || json_is_null(value));
        if (!is_section && !fleet_key_holds_anchors(key))
            return false;
    }
    return fleet_file_declares(file);
}
