#include "probes/service/drop_ins.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/file.h"

#define LOCAL_UNITS "/etc/systemd/system"

static const char *const unit_folders[] = {
    LOCAL_UNITS, "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"};

/* systemctl escapes these characters, so a name with one cannot be looked for in its output. */
static int is_drop_in(const struct dirent *entry)
{
    return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0 && !strpbrk(entry->d_name, "\"\\`$");
}

/* Only names are compared, since a drop-in hides those of its name in lesser folders. */
static bool folder_has_new(const struct root *root, const char *path, const char *known)
{
    int folder = root_find(root, path, true);
    if (folder < 0)
        return false;
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_drop_in, NULL);
    close(folder);

    bool found = false;
    for (int i = 0; i < count; i++) {
        char *ending = xasprintf("/%s", entries[i]->d_name);
        found |= !strstr(known, ending);
        free(ending);
        free(entries[i]);
    }
    free(entries);
    return found;
}

/* Look in the drop-in folders of the name made of the first `length` bytes of `id`, and `type`. */
static bool name_has_new(const struct root *root, const char *id, size_t length, const char *type,
                         const char *known)
{
    bool found = false;
    for (size_t i = 0; !found && i < ARRAY_LEN(unit_folders); i++) {
        char *path = xasprintf("%s/%.*s%s.d", unit_folders[i], (int)length, id, type);
        found = folder_has_new(root, path, known);
        free(path);
    }
    return found;
}

/* a-b@c.service has the drop-ins of its own name, of a-b@.service, of a-.service and of
 * "service". */
bool service_has_new_drop_in(const struct root *root, const char *id, const char *known)
{
    const char *type = strrchr(id, '.');
    if (!type)
        return false;
    bool found = name_has_new(root, id, (size_t)(type - id), type, known) ||
                 name_has_new(root, id, 0, type + 1, known);
    for (const char *at = id + 1; !found && at < type && at[-1] != '@'; at++) {
        if (*at == '-' || *at == '@')
            found = name_has_new(root, id, (size_t)(at + 1 - id), type, known);
    }
    return found;
}

/* A link does not count, since it may lead to the very file that systemd has. */
static bool has_local_file(const struct root *root, const char *name)
{
    struct stat status;
    char *path = xasprintf(LOCAL_UNITS "/%s", name);
    int found = root_find(root, path, false);
    free(path);
    return found >= 0 && fd_close_after(found, fstat(found, &status)) == 0 &&
           S_ISREG(status.st_mode);
}

/* For an instance, `file` may be its template. */
bool service_has_new_override(const struct root *root, const char *id, const char *file)
{
    return (text_starts_with(file, "/usr/") || text_starts_with(file, "/lib/")) &&
           (has_local_file(root, id) || has_local_file(root, strrchr(file, '/') + 1));
}
