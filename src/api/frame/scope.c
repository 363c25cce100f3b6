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

void entity_names_read(struct entity_names *names, const char *entity)
{
    take_name(take_name(entity, "subcloud=", names->subcloud), ".host=", names->host);
}

struct scope scope_of(const struct request *request)
{
    return (struct scope){.fleet = core_fleet(request->core),
                          .selector = request->selector,
                          .subcloud = json_get_text(request->query, "subcloud")};
}

static bool is_selected(struct scope *scope, const struct entity_names *names)
{
    const struct subcloud *subcloud = index_find(&scope->fleet->subclouds, names->subcloud);
    if (subcloud && !names->host[0]) {
        if (scope->judged != subcloud)
            scope->selected = subcloud_is_selected(subcloud, scope->selector);
        scope->judged = subcloud;
        return scope->selected;
    }
    struct target_info target = {.subcloud = names->subcloud};
    if (subcloud)
        target = fleet_target_info(subcloud, index_find(&subcloud->hosts, names->host));
    target.host = names->host[0] ? names->host : NULL;
    return selector_matches(scope->selector, &target);
}

bool scope_includes(struct scope *scope, const char *entity)
{
    if (!scope->selector && !scope->subcloud)
        return true;
    struct entity_names names;
    entity_names_read(&names, entity);
    return names.subcloud[0] && (!scope->subcloud || text_equal(names.subcloud, scope->subcloud)) &&
           (!scope->selector || is_selected(scope, &names));
}
