#include "api/frame/scope.h"

#include <string.h>

/* Names may hold dots but no '=', so one ends at the last dot before the next '='. */
static const char *take_name(const char *text, const char *key, char name[NAME_LENGTH_MAX + 1])
{
    name[0] = '\0';
    if (!text_starts_with(text, key))
        return text;
    text += strlen(key);
    size_t length = strcspn(text, "=");
    const char *dot = text[length] ? memrchr(text, '.', length) : NULL;
    if (dot)
        length = (size_t)(dot - text);
    size_t kept = length < NAME_LENGTH_MAX ? length : NAME_LENGTH_MAX;
    memcpy(name, text, kept);
    name[kept] = '\0';
    return text + length;
}

void place_of_entity(struct place *place, const char *entity)
{
    take_name(take_name(entity, "subcloud=", place->subcloud), ".host=", place->host);
}

struct scope scope_of(const struct request *request)
{
    return (struct scope){.fleet = &request->core->fleet,
                          .selector = request->selector,
                          .subcloud = json_get_text(request->query, "subcloud")};
}

static bool is_selected(struct scope *scope, const struct place *place)
{
    const struct subcloud *subcloud = index_find(&scope->fleet->subclouds, place->subcloud);
    if (subcloud && !place->host[0]) {
        if (scope->judged != subcloud)
            scope->selected = subcloud_is_selected(subcloud, scope->selector);
        scope->judged = subcloud;
        return scope->selected;
    }
    struct target target = {.subcloud = place->subcloud};
    if (subcloud)
        target = fleet_target(subcloud, index_find(&subcloud->hosts, place->host));
    target.host = place->host[0] ? place->host : NULL;
    return selector_matches(scope->selector, &target);
}

bool scope_holds(struct scope *scope, const char *entity)
{
    if (!scope->selector && !scope->subcloud)
        return true;
    struct place place;
    place_of_entity(&place, entity);
    return place.subcloud[0] && (!scope->subcloud || text_equal(place.subcloud, scope->subcloud)) &&
           (!scope->selector || is_selected(scope, &place));
}
