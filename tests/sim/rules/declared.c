#include "rules/declared.h"

#include <stdlib.h>
#include <string.h>

#include "world/world.h"

#include "core/model/state.h"

/* `held` is the core's copy of the record, or NULL. */
static json_t *stored_as(struct world *world, json_t *held, const char *key, const char *name)
{
    json_t *stored = store_get(&world->store, "%s/%s", key, name);
    REQUIRE(world, stored ? json_equal(stored, held) : !held,
            "the core and the store differ on %s/%s", key, name);
    return stored;
}

static struct rhythm load_rhythm(struct world *world, const char *name)
{
    const struct group *held = index_find(&world->controller.core->fleet.groups, name);
    json_t *group =
        stored_as(world, held && held->declared ? held->spec.json : NULL, "group", name);
    json_t *heartbeat = json_object_get(group, "heartbeat");
    return (struct rhythm){
        .period_ms = json_get_duration_ms(heartbeat, "period", SECOND_MS),
        .networks = json_object_size(json_object_get(heartbeat, "networks")),
        .mnfa_timeout_ms = json_get_duration_ms(heartbeat, "mnfa_timeout", 5 * MINUTE_MS),
        .on_failure = json_object_get(group, "on_failure") != NULL,
    };
}

static void load_host(struct world *world, struct machine *machine)
{
    const struct subcloud *subcloud = machine->site->declared.subcloud;
    struct host *host = subcloud ? index_find(&subcloud->hosts, machine->name) : NULL;
    char *key = xasprintf(SUBCLOUD_KEY "/host", machine->site->name);
    json_t *record = stored_as(world, host ? host->spec.json : NULL, key, machine->name);
    free(key);

    if (!host != !machine->declared.host)
        world->declared.changed_ms = world->now_ms;
    json_t *labels = json_object_get(record, "labels");
    json_t *version_holder = json_object_get(record, operator_version_key(world));
    machine->declared = (struct declared_host){
        .host = host,
        .joined_ms = machine->declared.host ? machine->declared.joined_ms : world->now_ms,
        .locked = json_get_flag(record, "locked"),
        .worker = text_equal(json_get_text(labels, "role"), "worker"),
        .version = (int)strtol(json_get_text_or(version_holder, VERSION_LABEL, "0"), NULL, 10),
    };
}

static void load_site(struct world *world, struct site *site)
{
    struct declared_site *declared = &site->declared;
    declared->subcloud = index_find(&world->controller.core->fleet.subclouds, site->name);
    json_t *record = stored_as(world, declared->subcloud ? declared->subcloud->spec.json : NULL,
                               "subcloud", site->name);
    const char *management = json_get_text_or(record, "management", "managed");
    declared->audited = !text_equal(management, "unmanaged");
    declared->fixable = text_equal(management, "managed");

    struct rhythm rhythm = load_rhythm(world, json_get_text_or(record, "group", "default"));
    if (rhythm.period_ms != declared->rhythm.period_ms ||
        rhythm.networks != declared->rhythm.networks)
        declared->rhythm_ms = world->now_ms;
    declared->rhythm = rhythm;
    INDEX_FOREACH(struct machine, machine, &site->machines)
        load_host(world, machine);
}

/* A story's template is nothing but one fleet-wide variable or secret, named after the check. */
static int rendered_version(const struct world *world, const char *template)
{
    const json_t *record =
        store_get(&world->store, "%s/motd", strstr(template, "secrets.") ? "secret" : "fleet-var");
    return (int)strtol(json_get_text_or(record, "value", "0"), NULL, 10);
}

void declared_load(struct world *world)
{
    struct declared *declared = &world->declared;
    const struct fleet *fleet = &world->controller.core->fleet;
    REQUIRE(world, fleet->revision == store_revision(&world->store),
            "the core has applied a change that is not stored");
    declared->loaded = true;
    declared->revision = fleet->revision;

    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const char *name = subject_names[subject];
        const struct check *check = index_find(&fleet->checks, name);
        json_t *stored = stored_as(world, check ? check->spec.json : NULL, "check", name);
        const char *template = json_get_text(json_object_get(stored, "templates"), "motd.in");
        declared->wishes[subject] = wish_read(subject, stored);
        if (template)
            declared->wishes[subject].version = rendered_version(world, template);
    }
    for (size_t code = 0; code < ALARM_CODE_COUNT; code++)
        declared->suppressed[code] =
            store_get(&world->store, "suppression/%s", alarm_types[code].id) != NULL;
    INDEX_FOREACH(struct site, site, &world->sites)
        load_site(world, site);
}

int declared_version(const struct world *world, const struct machine *host, enum subject subject)
{
    int version = world->declared.wishes[subject].version;
    return version == VERSION_BY_LABEL ? host->declared.version : version;
}
