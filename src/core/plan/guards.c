#include "core/plan/guards.h"

#include "core/model/state.h"

int subcloud_check_access(const struct subcloud *subcloud, json_t *spec, struct error *err)
{
    const char *access = json_get_text_or(spec, "access", access_names[ACCESS_AGENT]);
    if (text_equal(access, access_names[ACCESS_AGENT]) || !subcloud_has_joined_hosts(subcloud))
        return 0;
    error_as(err, ERROR_CONFLICT, "it has joined hosts; delete them before changing access to %s",
             access);
    return error_within(err, "access");
}

/* A timezone that is already stored is let through, so that losing tzdata blocks no other
 * change. */
int subcloud_check_timezone(const struct core *core, const struct subcloud *old, json_t *spec,
                            struct error *err)
{
    const char *zone = json_get_text(spec, "timezone");
    if (!zone || (old && text_equal(zone, old->spec.timezone)) || !core->timezones.offset ||
        timezone_is_known(core, zone))
        return 0;
    timezone_refuse(core, zone, err);
    return error_within(err, "timezone");
}

int subcloud_check_room(const struct subcloud *subcloud, size_t added, struct error *err)
{
    if (subcloud && subcloud->spec.access != ACCESS_AGENT)
        return error_as(err, ERROR_CONFLICT,
                        "the subcloud %s has access: %s, so it takes no agents", subcloud->name,
                        access_names[subcloud->spec.access]);
    if ((subcloud ? subcloud->hosts.count : 0) + added > HOSTS_PER_SUBCLOUD_MAX)
        return error_as(err, ERROR_CONFLICT, "a subcloud can have at most %s",
                        count_of(HOSTS_PER_SUBCLOUD_MAX, "host").text);
    return 0;
}

int entries_check_room(const struct index *entries, const char *what, struct error *err)
{
    if (entries->count < ENTRIES_MAX)
        return 0;
    return error_as(err, ERROR_CONFLICT, "there can be at most %s; delete one first",
                    count_of(ENTRIES_MAX, what).text);
}
