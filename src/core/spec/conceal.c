#include "core/spec/conceal.h"

#include "base/json.h"
#include "base/text.h"

json_t *conceal_digests(json_t *value, const struct digest_key *key)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);

    json_t *copy = json_is_array(value) ? json_array() : json_object(), *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, conceal_digests(json_array_get(value, i), key));
    const char *name;
    json_object_foreach(value, name, member) {
        if (json_is_string(member) && text_equal(name, "sha256"))
            json_put_text(
                copy, name,
                digest_keyed(key, json_string_value(member), json_string_length(member)).hex);
        else
            json_put(copy, name, conceal_digests(member, key));
    }
    return copy;
}
