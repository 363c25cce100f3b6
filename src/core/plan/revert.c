#include "core/plan/revert.h"

#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"

void revert_gather(json_t *earlier, json_t *part)
{
    size_t i;
    json_t *change;
    json_array_foreach(json_object_get(part, "changes"), i, change) {
        const char *section = json_get_text_or(change, "section", "");
        const char *name = json_get_text_or(change, "name", "");
        json_t *values = json_object_within(earlier, section);
        if (!json_object_get(values, name))
            json_put(values, name, json_incref(json_object_get(change, "before")));
    }
}

static void fill_section(struct fleet_file *file, enum section section, json_t *values)
{
    json_t *specs = json_object(), *deleted = json_object(), *before;
    const char *name;
    json_object_foreach(values, name, before) {
        if (json_is_object(before))
            json_object_set(specs, name, before);
        else if (section != SECTION_SUBCLOUDS)
            json_put_flag(deleted, name, true);
    }
    entries_fill(&file->sections[section].entries, specs);
    file->sections[section].deleted = deleted;
    json_decref(specs);
}

/* History names a host SUBCLOUD/HOST. Its lock is no setting, and stays as it is. */
static void fill_hosts(struct fleet_file *file, json_t *values)
{
    const char *name;
    json_t *before;
    json_object_foreach(values, name, before) {
        const char *slash = strchr(name, '/');
        if (!slash || !json_is_object(before))
            continue;
        char *subcloud = xstrndup(name, (size_t)(slash - name));
        json_put(json_object_within(file->hosts, subcloud), slash + 1, host_spec_declared(before));
        free(subcloud);
    }
}

struct fleet_file *fleet_file_for_revert(json_t *earlier, uint64_t revision)
{
    struct fleet_file *file = fleet_file_new();
    file->reverts = true;
    file->revision = revision;
    for (enum section section = 0; section < SECTION_COUNT; section++)
        fill_section(file, section, json_object_get(earlier, section_names[section]));
    fill_hosts(file, json_object_get(earlier, HOSTS_SECTION));
    return file;
}

int revert_check_current(const struct core *core, uint64_t read_at, struct error *err)
{
    /* `history_revision` is also set by a commit that fails. */
    if (core->writer.history_revision <= read_at || core->fleet.revision == read_at)
        return 0;
    return error_as(err, ERROR_CONFLICT,
                    "somebody changed the fleet just now; look at `muster history`, and try again");
}
