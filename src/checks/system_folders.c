#include "checks/system_folders.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "checks/check.h"

/* clang-format off */
const char *const system_folders[] = {
    "/bin", "/boot", "/dev", "/efi", "/etc", "/home", "/lib", "/lib32", "/lib64", "/libx32",
    "/media", "/mnt", "/opt", "/proc", "/root", "/run", "/sbin", "/snap", "/srv", "/sys", "/tmp",
    "/usr", "/var",
    "/etc/alternatives", "/etc/apt", "/etc/default", "/etc/muster", "/etc/pam.d", "/etc/pki",
    "/etc/security", "/etc/ssh", "/etc/ssl", "/etc/systemd", "/etc/systemd/system",
    "/home/*",
    "/lib/*-linux-*", "/lib/firmware", "/lib/modules", "/lib/systemd", "/lib/systemd/system",
    "/run/lock", "/run/systemd", "/run/user",
    "/usr/bin", "/usr/include", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec",
    "/usr/libx32", "/usr/sbin", "/usr/share", "/usr/src",
    "/usr/lib/*-linux-*", "/usr/lib/firmware", "/usr/lib/modules", "/usr/lib/sysimage",
    "/usr/lib/systemd", "/usr/lib/systemd/system",
    "/usr/local", "/usr/local/bin", "/usr/local/etc", "/usr/local/lib", "/usr/local/sbin",
    "/usr/local/share",
    "/var/backups", "/var/cache", "/var/lib", "/var/local", "/var/lock", "/var/log", "/var/mail",
    "/var/opt", "/var/run", "/var/spool", "/var/tmp",
    "/var/lib/apt", "/var/lib/dpkg", "/var/lib/muster", "/var/lib/muster-agent",
    "/var/lib/muster-patches", "/var/lib/rpm", "/var/lib/systemd",
    NULL};

/* No folder within these is anybody's to purge either. */
static const char *const system_trees[] = {
    "/boot", "/dev", "/efi", "/proc", "/sys", "/lib/modules", "/usr/lib/modules",
    "/usr/lib/sysimage", "/var/lib/dpkg", "/var/lib/muster", "/var/lib/muster-agent",
    "/var/lib/muster-patches", "/var/lib/rpm",
    NULL};
/* clang-format on */

static bool matches_any(const char *const *patterns, const char *path, int flags)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, path, FNM_PATHNAME | flags) == 0)
            return true;
    }
    return false;
}

bool path_is_system_folder(const char *path)
{
    char *tidy = path_tidy(path);
    bool is_root = path[strspn(path, "/.")] == '\0';
    bool is_system = is_root || matches_any(system_folders, tidy, 0) ||
                     matches_any(system_trees, tidy, FNM_LEADING_DIR);
    free(tidy);
    return is_system;
}
