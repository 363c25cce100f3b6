#include "core/spec/conceal.h"

#include "base/json.h"
#include "base/text.h"

struct digest_map {
    const struct digest_key *key;
    json_t *plain; /* The plain digests that have been seen, by their keyed ones; or NULL. */
    json_t *(*replace)(const struct digest_map *map, json_t *digest);
};

static json_t *replace_digests(const struct digest_map *map, json_t *value)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);

    json_t *copy = json_is_array(value) ? json_array() : json_object(), *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, replace_digests(map, json_array_get(value, i)));
    const char *name;
    json_object_foreach(value, name, member) {
        bool is_digest = json_is_string(member) && text_equal(name, "sha256");
        json_put(copy, name, is_digest ? map->replace(map, member) : replace_digests(map, member));
    }
    return copy;
}

static json_t *conceal(const struct digest_map *map, json_t *digest)
{
    struct digest keyed =
        digest_keyed(map->key, json_string_value(digest), json_string_length(digest));
    if (map->plain)
        json_object_set(map->plain, keyed.hex, digest);
    return json_string(keyed.hex);
}

static json_t *reveal(const struct digest_map *map, json_t *digest)
{
    json_t *plain = json_object_get(map->plain, json_string_value(digest));
    return json_incref(plain ? plain : digest);
}

json_t *conceal_digests(json_t *value, const struct digest_key *key)
{
    return replace_digests(&(struct digest_map){.key = key, .replace = conceal}, value);
}

json_t *reveal_digests(json_t *facts, json_t *spec, const struct digest_key *key)
{
    json_t *plain = json_object();
    json_decref(replace_digests(&(struct digest_map){key, plain, conceal}, spec));
    json_t *revealed = replace_digests(&(struct digest_map){key, plain, reveal}, facts);
    json_decref(plain);
    return revealed;
}
