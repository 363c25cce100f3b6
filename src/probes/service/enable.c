#include "probes/service/enable.h"

#include <stdlib.h>
#include <string.h>

#include "checks/service.h"
#include "probes/service/unit.h"

#define UNITS "/etc/systemd/system"

/* This asks `is-enabled`, which reads the disk and knows of SysV scripts. The property
 * UnitFileState misses a link that anything but systemctl has made or removed. */
static int ask_state(const struct probe_context *context, const struct service_state *state,
                     struct unit_file *file, struct error *err)
{
    if (service_ask_unit(context, "is-enabled", file->name, &file->state, err) < 0)
        return -1;
    /* Before systemd 253 it only complains of a unit that has no file. */
    if (!file->state.text[0] && state->missing)
        file->state = (struct phrase){"not-found"};
    if (!file->state.text[0])
        return error_set(err, "systemctl is-enabled does not say whether the unit starts at boot");
    return 0;
}

int service_find_unit_file(const struct probe_context *context, const char *unit,
                           const struct service_state *state, struct unit_file *file,
                           struct error *err)
{
    *file = (struct unit_file){.name = unit};
    if (ask_state(context, state, file, err) < 0)
        return -1;
    if (!text_equal(file->state.text, "alias") || !state->id[0])
        return 0;
    *file = (struct unit_file){.name = state->id, .by_alias = true};
    return ask_state(context, state, file, err);
}

int service_plan_enabling(const struct unit_file *file, bool enabled, struct error *err)
{
    const char *state = file->state.text, *obstacle = unit_file_obstacle(state);
    if (unit_file_meets(state, enabled))
        return 0;
    if (obstacle)
        return error_set(err, "%s cannot be %s: %s", file->name, enabled ? "enabled" : "disabled",
                         obstacle);
    if (file->by_alias && !enabled)
        return error_set(err,
                         "the check names %s by an alias, which disabling may remove; give the "
                         "unit's own name",
                         file->name);
    return 1;
}

static char *link_path(const char *folder, const char *unit)
{
    static const char *const types[] = {".service", ".socket", ".timer", ".path",      ".target",
                                        ".mount",   ".swap",   ".slice", ".automount", NULL};
    const char *dot = strrchr(unit, '.');
    return xasprintf("%s/%s%s", folder, unit, dot && text_find(types, dot) >= 0 ? "" : ".service");
}

/* Where the unit's file lies, if it is only linked into UNITS; or NULL. To be freed. */
static char *find_linked_file(const struct root *root, const char *name)
{
    char *link = link_path(UNITS, name);
    char *place = root_resolve(root, link, false), *file = root_resolve(root, link, true);
    if (text_equal(place, file)) {
        free(file);
        file = NULL;
    }
    free(place);
    free(link);
    return file;
}

int service_set_enabled(struct fix_context *context, const char *name, bool enabled,
                        struct error *err)
{
    if (enabled)
        return service_tell_unit(context, "enable", name, err);
    /* Disabling removes that link too, and systemd would no longer know the unit. */
    char *linked = find_linked_file(&context->host.root, name);
    int rc = service_tell_unit(context, "disable", name, err);
    if (rc == 0 && linked)
        rc = service_tell_unit(context, "link", linked, err);
    free(linked);
    return rc;
}

void service_watch_enabling(const char *unit, struct watch_list *watches)
{
    static const char *const folders[] = {UNITS, UNITS "/multi-user.target.wants",
                                          UNITS "/sockets.target.wants",
                                          UNITS "/timers.target.wants"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        char *link = link_path(folders[i], unit);
        watch_list_add(watches, link);
        free(link);
    }
}
