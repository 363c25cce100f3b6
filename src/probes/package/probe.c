#include "probes/package/probe.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/package/dpkg.h"
#include "probes/package/rpm.h"

/* The last folder is where Debian's rpm keeps root's database. */
static const char *const rpm_folders[] = {"/usr/lib/sysimage/rpm", "/var/lib/rpm", "/root/.rpmdb"};
/* There is one file for each of rpm's back ends. The files beside them change at a mere query, so
 * they are not watched. */
static const char *const rpm_files[] = {"rpmdb.sqlite", "Packages.db", "Packages"};

#define RPM_PLACES (ARRAY_LEN(rpm_folders) * ARRAY_LEN(rpm_files))

static const char *rpm_folder(size_t place)
{
    return rpm_folders[place / ARRAY_LEN(rpm_files)];
}

static char *rpm_path(size_t place)
{
    return xasprintf("%s/%s", rpm_folder(place), rpm_files[place % ARRAY_LEN(rpm_files)]);
}

/* Returns -1 if the file is missing or out of reach. */
static int64_t size_of(const struct root *root, const char *path)
{
    int fd = root_find(root, path, true);
    if (fd < 0)
        return -1;
    struct stat status;
    int64_t size = fstat(fd, &status) == 0 ? status.st_size : -1;
    close(fd);
    return size;
}

static const char *find_rpm_database(const struct root *root)
{
    for (size_t place = 0; place < RPM_PLACES; place++) {
        char *path = rpm_path(place);
        int64_t size = size_of(root, path);
        free(path);
        if (size >= 0)
            return rpm_folder(place);
    }
    return NULL;
}

/* An rpm system that has the dpkg tools also has their database, but an empty one. */
static bool dpkg_is_in_use(const struct root *root)
{
    return size_of(root, DPKG_STATUS) > 0;
}

const char *package_rpm_database(const struct root *root)
{
    return dpkg_is_in_use(root) ? NULL : find_rpm_database(root);
}

static json_t *list_names(const json_t *inputs)
{
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *name = json_object_get(json_array_get(inputs, i), "name");
        if (json_is_string(name))
            json_array_append(names, name);
    }
    return names;
}

/* Returns the facts of each name, by name. */
static json_t *look_up(const struct probe_context *context, const json_t *names, struct error *err)
{
    const char *database = package_rpm_database(&context->root);
    if (database)
        return rpm_look_up(context, database, names, err);

    json_t *found = dpkg_look_up(&context->root, names, err);
    if (!found && err->kind == ERROR_NOT_FOUND)
        error_set(err, NO_PACKAGE_DATABASE);
    return found;
}

/* One reading of the database serves a whole batch. If it fails, one name may be the cause, so each
 * probe is left to ask for its own. Returns a borrowed object, or NULL. */
static json_t *look_up_batch(const struct probe_context *context)
{
    struct probe_batch *batch = context->batch;
    if (batch && json_array_size(batch->inputs) > 1 && !batch_find(batch, "packages")) {
        struct error ignored;
        struct probe_context for_all = *context;
        for_all.deadline_ms = batch->deadline_ms;
        json_t *names = list_names(batch->inputs), *found = look_up(&for_all, names, &ignored);
        batch_share(batch, "packages", found ? found : json_null());
        json_decref(found);
        json_decref(names);
    }
    return batch_find(batch, "packages");
}

json_t *package_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const char *name = json_get_text(input, "name");
    if (!name) {
        error_invalid(err, "the request names no package");
        return NULL;
    }
    json_t *facts = json_incref(json_object_get(look_up_batch(context), name));
    if (!facts) {
        json_t *names = json_pack("[s]", name), *found = look_up(context, names, err);
        facts = json_incref(json_object_get(found, name));
        json_decref(found);
        json_decref(names);
    }
    /* What rpm has done may stay in SQLite's log, which is not watched. */
    if (text_equal(json_get_text(facts, "manager"), "rpm"))
        batch_note_unwatched(context->batch);
    return facts;
}

void package_watch_database(struct watch_list *watches)
{
    watch_list_add(watches, DPKG_STATUS);
    if (dpkg_is_in_use(watches->root))
        return;
    for (size_t place = 0; place < RPM_PLACES; place++) {
        char *path = rpm_path(place);
        watch_list_add(watches, path);
        free(path);
    }
}

/* dpkg's numbered files are not watched, or each upgrade would show as drift while it is half done.
 * They outlast only a dpkg that was killed, and its lock tells of that. */
void package_watch(struct watch_list *watches)
{
    package_watch_database(watches);
    watch_list_add_lock(watches, DPKG_FOLDER "/lock");
}
