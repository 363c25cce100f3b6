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

json_t *package_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->root;
    const char *name = json_get_text(input, "name");
    if (!name) {
        error_invalid(err, "the request names no package");
        return NULL;
    }
    const char *database = package_rpm_database(root);
    if (database)
        return rpm_look(context, database, name, err);

    json_t *facts = dpkg_look(root, name, err);
    if (!facts && err->kind == ERROR_NOT_FOUND)
        error_set(err, NO_PACKAGE_DATABASE);
    return facts;
}

void package_watch(json_t *input, struct watch_list *watches)
{
    (void)input;
    watch_list_add(watches, DPKG_STATUS);
    if (dpkg_is_in_use(watches->root))
        return;
    for (size_t place = 0; place < RPM_PLACES; place++) {
        char *path = rpm_path(place);
        watch_list_add(watches, path);
        free(path);
    }
}
