/* This runs rpm and not dnf, which would want its repositories. rpm cannot install and erase in one
 * run, so it must overlook dependencies on the way; the check has seen to it that none stay broken.
 */
#include "probes/package/rpm_undo.h"

#include <stdlib.h>
#include <string.h>

#include "probes/frame/execute.h"
#include "probes/package/changes.h"
#include "probes/package/rpm_tool.h"
#include "probes/package/tool.h"

/* rpm's complaint reads "X is needed by (installed) FULL-NAME". */
#define NEEDED_BY "is needed by (installed) "

enum stage { UPGRADE, INSTALL, ERASE, STAGES };

/* Returns NULL if the stage has nothing to do. */
static json_t *stage_command(const struct fix_context *context, json_t *entry, json_t *installed,
                             enum stage stage, const char *option)
{
    json_t *command = TOOL_ADD(rpm_command(context), option), *change;
    if (stage == ERASE)
        TOOL_ADD(command, "--erase");
    else
        TOOL_ADD(command, stage == UPGRADE ? "--upgrade" : "--install", "--oldpackage",
                 "--replacepkgs", "--replacefiles");
    size_t words = json_array_size(command);
    const char *key;
    json_object_foreach(json_object_get(entry, "packages"), key, change) {
        json_t *present = json_object_get(installed, key);
        const char *before = json_get_text(change, "before");
        enum stage due = !before ? ERASE : json_get_flag(change, "beside") ? INSTALL : UPGRADE;
        if (due != stage || text_equal(before, json_get_text(present, "version")))
            continue;
        char *copy = changes_copy_path(context, entry, change);
        TOOL_ADD(command, before ? copy : json_get_text(present, "full"));
        free(copy);
    }
    if (json_array_size(command) == words)
        json_set_ref(&command, NULL);
    return command;
}

static int read_complaints(char *text, json_t *installed, json_t *changes, struct error *err)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *found = strstr(line, NEEDED_BY), *full = found ? found + strlen(NEEDED_BY) : "";
        const char *key = json_get_text(json_object_get(installed, full), "key");
        if (key && !json_object_get(changes, key) && !json_object_get(changes, full))
            return error_as(err, ERROR_CONFLICT,
                            "the package %s has come to depend on what the fix installed", full);
    }
    return 0;
}

static int check_dependants(struct fix_context *context, json_t *entry, json_t *installed,
                            enum stage stage, struct error *err)
{
    json_t *command = stage_command(context, entry, installed, stage, "--test");
    if (!command)
        return 0;
    const char **argv = probe_read_argv(command);
    json_t *changes = changes_of_step(context);
    struct process_result result;
    int rc = probe_execute_any(&context->host, argv, &result, err);
    if (rc == 0) {
        rc = read_complaints(result.errors.data, installed, changes, err);
        process_result_fini(&result);
    }
    json_decref(changes);
    free(argv);
    json_decref(command);
    return rc;
}

int rpm_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    json_t *installed = rpm_prepare(context, err) < 0 ? NULL : rpm_list(context, err), *copy;
    if (!installed)
        return -1;
    json_t *versions = json_object();
    const char *key;
    json_object_foreach(installed, key, copy)
        json_put_text(versions, key, json_get_text(copy, "version"));
    bool sound = changes_check(context, entry, versions, err) == 0 &&
                 check_dependants(context, entry, installed, UPGRADE, err) == 0 &&
                 check_dependants(context, entry, installed, ERASE, err) == 0;
    json_decref(versions);
    json_decref(installed);
    return sound ? 0 : -1;
}

/* One stage may do the work of the next, as when a package goes back to another architecture. */
static int run_stage(struct fix_context *context, json_t *entry, enum stage stage,
                     struct error *err)
{
    json_t *installed = rpm_list(context, err);
    json_t *command =
        installed ? stage_command(context, entry, installed, stage, "--nodeps") : NULL;
    int rc = command ? tool_run(context, command, err) : installed ? 0 : -1;
    json_decref(installed);
    return rc;
}

static int restore_marks(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *key;
    json_t *change;
    json_object_foreach(json_object_get(entry, "packages"), key, change) {
        if (json_get_flag(change, "automatic") &&
            tool_run(context, TOOL_ADD(dnf_command(context), "mark", "remove", key), err) < 0)
            return -1;
    }
    return 0;
}

int rpm_undo_restore(struct fix_context *context, json_t *entry, struct error *err)
{
    changes_begin_undo(context, entry);
    int rc = rpm_prepare(context, err) < 0 ? -1 : changes_restore_files(context, entry, err);
    for (enum stage stage = 0; rc == 0 && stage < STAGES; stage++)
        rc = run_stage(context, entry, stage, err);
    if (rc < 0 || restore_marks(context, entry, err) < 0)
        return error_prefix(err, "cannot put the packages back");
    return 0;
}
