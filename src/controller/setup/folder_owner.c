#include "controller/setup/folder_owner.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* The controller makes ca.pem, so its owner shows who runs the controller. */
static bool is_served_by_root(const char *folder)
{
    struct stat status;
    char *path = xasprintf("%s/ca.pem", folder);
    bool is_roots = lstat(path, &status) == 0 && status.st_uid == 0;
    free(path);
    return is_roots;
}

int folder_owner_become(const char *folder, struct error *err)
{
    struct stat status;
    if (geteuid() != 0 || stat(folder, &status) < 0 || status.st_uid == 0 ||
        is_served_by_root(folder))
        return 0;
    const struct passwd *user = getpwuid(status.st_uid);
    gid_t group = user ? user->pw_gid : status.st_gid;
    /* libpq looks for .pgpass in HOME. */
    if (setenv("HOME", user ? user->pw_dir : folder, 1) < 0 ||
        (user ? initgroups(user->pw_name, group) : setgroups(0, NULL)) < 0 || setgid(group) < 0 ||
        setuid(status.st_uid) < 0)
        return error_from_errno(err, errno, "cannot become the owner of %s", folder);
    return 0;
}
