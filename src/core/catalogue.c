#include "core/catalogue.h"

json_t *catalogue_awake(json_t *catalogue)
{
    json_t *awake = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (!json_get_flag(item, "dormant"))
            json_object_set(awake, id, item);
    }
    return awake;
}

json_t *catalogue_dormant(json_t *catalogue)
{
    json_t *ids = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (json_get_flag(item, "dormant"))
            json_put_flag(ids, id, true);
    }
    return ids;
}

bool catalogue_varies(json_t *catalogue)
{
    const char *id;
    json_t *item;
    json_object_foreach(catalogue, id, item) {
        if (json_get_text(item, "select"))
            return true;
    }
    return false;
}

static bool selects(json_t *item, const struct target *target)
{
    struct error ignored;
    struct selector *selector;
    bool selected = selector_parse(json_get_text(item, "select"), &selector, &ignored) == 0 &&
                    selector_matches(selector, target);
    selector_free(selector);
    return selected;
}

json_t *catalogue_bind(json_t *catalogue, const struct target *target)
{
    json_t *bound = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        json_t *copy = json_copy(item);
        json_object_del(copy, "select");
        json_put_flag(copy, "selected", selects(item, target));
        json_put(bound, id, copy);
    }
    return bound;
}
