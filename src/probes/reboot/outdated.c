#include "probes/reboot/outdated.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "probes/package/tool.h"

#define DELETED " (deleted)\n"

/* Programs also run code from files that they make and delete themselves, but not in these. */
static bool is_packaged(const char *path)
{
    static const char *const folders[] = {"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        if (text_starts_with(path, folders[i]))
            return !text_starts_with(path, "/usr/local/");
    }
    return false;
}

/* A line of /proc/PID/maps reads "RANGE r-xp OFFSET DEVICE INODE PATH". */
static bool is_replaced_code(const char *line, const char *prefix)
{
    const char *path = strchr(line, '/');
    char permissions[5] = "";
    return path && strstr(path, DELETED) && sscanf(line, "%*s %4s", permissions) == 1 &&
           strchr(permissions, 'x') && text_starts_with(path, prefix) &&
           is_packaged(path + strlen(prefix));
}

static bool runs_replaced_code(const char *pid, const char *prefix)
{
    char *path = xasprintf("/proc/%s/maps", pid), *line = NULL;
    FILE *maps = fopen(path, "re");
    bool found = false;
    for (size_t size = 0; maps && !found && getline(&line, &size, maps) > 0;)
        found = is_replaced_code(line, prefix);
    if (maps)
        fclose(maps);
    free(line);
    free(path);
    return found;
}

/* A container's /usr is not ours, though its paths read the same. */
static bool shares_root(const char *pid, const struct root *root)
{
    char *path = xasprintf("/proc/%s/root", pid);
    struct stat theirs, ours;
    bool same = stat(path, &theirs) == 0 && fstat(root->fd, &ours) == 0 &&
                theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
    free(path);
    return same;
}

static bool is_outdated(const char *pid, const struct root *root)
{
    return root_is_folder(root) ? runs_replaced_code(pid, root->path)
                                : shares_root(pid, root) && runs_replaced_code(pid, "");
}

json_t *reboot_find_outdated(const struct root *root, struct error *err)
{
    DIR *processes = opendir("/proc");
    if (!processes) {
        error_from_errno(err, errno, "cannot list /proc");
        return NULL;
    }
    json_t *names = json_object();
    for (struct dirent *item; (item = readdir(processes));) {
        if (!isdigit((unsigned char)item->d_name[0]) || !is_outdated(item->d_name, root))
            continue;
        struct phrase name = program_name((pid_t)strtol(item->d_name, NULL, 10));
        if (name.text[0]) /* Else it has just ended. */
            json_put_flag(names, name.text, true);
    }
    closedir(processes);
    return names;
}
