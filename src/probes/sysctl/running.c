#include "probes/sysctl/running.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/sysctl.h"
#include "probes/fs/draft.h"
#include "sys/file.h"

#define SETTINGS "/proc/sys"

static int open_setting(const struct root *root, const char *name, int flags)
{
    char *below = sysctl_path(name), *path = xasprintf(SETTINGS "/%s", below);
    int found = root_find(root, path, true);
    free(path);
    free(below);
    if (found < 0)
        return -1;
    struct stat status;
    bool is_file = require_regular_file(found, &status) == 0;
    return fd_close_after(found,
                          is_file ? open(descriptor_path(found).text, flags | O_CLOEXEC) : -1);
}

static int explain_unopened(const struct root *root, const char *name, struct error *err)
{
    if (errno == EISDIR)
        return error_set(err, "%s is a group of settings; name one of them", name);
    if (!errno_is_missing())
        return error_from_errno(err, errno, "cannot read %s", name);
    if (!root_has(root, SETTINGS))
        return error_set(err, "the agent's root has no " SETTINGS);
    return error_as(err, ERROR_NOT_FOUND,
                    "the kernel has no setting %s; its module or interface may be missing", name);
}

char *sysctl_running_read(const struct root *root, const char *name, struct error *err)
{
    int fd = open_setting(root, name, O_RDONLY);
    if (fd < 0) {
        explain_unopened(root, name, err);
        return NULL;
    }
    struct buf text = {0};
    char *value = NULL;
    if (fd_close_after(fd, fd_read_all(fd, SYSCTL_VALUE_BYTES_MAX, &text, err)) < 0) {
        error_prefix(err, "%s", name);
    } else {
        size_t length = text.length;
        const char *start = text_trim(buf_text(&text), &length);
        value = xstrndup(start, length);
    }
    buf_fini(&text);
    return value;
}

/* The kernel takes a value in one write. What it made of that is seen by reading it back. */
static int write_line(const struct root *root, const char *name, const char *value)
{
    int fd = open_setting(root, name, O_WRONLY | O_TRUNC);
    if (fd < 0)
        return -1;
    char *line = xasprintf("%s\n", value);
    int rc = write(fd, line, strlen(line)) < 0 ? -1 : 0;
    free(line);
    return fd_close_after(fd, rc);
}

int sysctl_running_write(const struct root *root, const char *name, const char *value,
                         struct error *err)
{
    if (write_line(root, name, value) < 0)
        return error_from_errno(err, errno, "the kernel refuses to set %s to \"%.100s\"", name,
                                value);
    char *now = sysctl_running_read(root, name, err);
    int rc = now ? 0 : -1;
    if (now && !sysctl_values_equal(now, value))
        rc = error_set(err,
                       "the kernel turns \"%.100s\" into \"%.100s\" for %s; give the value as "
                       "sysctl prints it",
                       value, now, name);
    free(now);
    return rc;
}

bool sysctl_running_is(const struct root *root, const char *name, const char *value)
{
    struct error ignored;
    char *now = sysctl_running_read(root, name, &ignored);
    bool same = now && sysctl_values_equal(now, value);
    free(now);
    return same;
}
