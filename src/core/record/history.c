#include "core/record/history.h"

static json_t *differing_keys(json_t *before, json_t *after)
{
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach(after, key, value) {
        if (!json_equal(value, json_object_get(before, key)))
            json_array_append_new(keys, json_string(key));
    }
    json_object_foreach(before, key, value) {
        if (!json_object_get(after, key))
            json_array_append_new(keys, json_string(key));
    }
    return keys;
}

json_t *history_change_new(const char *section, const char *name, json_t *before, json_t *after,
                           bool with_values)
{
    const char *action = !before ? "create" : !after ? "delete" : "change";
    return json_pack("{ss ss ss so sO* sO*}", "section", section, "name", name, "action", action,
                     "keys", before && after ? differing_keys(before, after) : json_array(),
                     "before", with_values ? before : NULL, "after", with_values ? after : NULL);
}
