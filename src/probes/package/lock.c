#include "probes/package/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "probes/frame/execute.h"
#include "probes/package/tool.h"
#include "sys/clock.h"
#include "sys/file.h"

#define LOCK_MODE 0640
#define LOOK_EVERY_MS 100

/* A tenth of the time left is kept for the work itself. If the lock is still taken by then, the fix
 * fails and names the holder. */
#define RESERVE_DIVISOR 10

static struct phrase holder_text(pid_t pid)
{
    struct phrase holder = {"another process"}; /* The kernel names none outside our namespace. */
    struct phrase name = program_name(pid);
    if (name.text[0])
        snprintf(holder.text, sizeof(holder.text), "%.32s (process %d)", name.text, pid);
    return holder;
}

static int take(struct fix_context *context, int fd, const char *path, int64_t until_ms,
                struct error *err)
{
    for (pid_t announced = getpid();; poll(NULL, 0, LOOK_EVERY_MS)) {
        struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
        if (fcntl(fd, F_SETLK, &lock) == 0)
            return 0;
        if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &lock) < 0)
            return error_from_errno(err, errno, "cannot lock %s", path);
        if (lock.l_type == F_UNLCK)
            continue;

        struct phrase holder = holder_text(lock.l_pid);
        /* ERROR_UNAVAILABLE here would kill what the step's earlier patches started. */
        if (clock_mono_ms() >= until_ms)
            return error_as(err, ERROR_CONFLICT, "%s still held %s as %s ran out", holder.text,
                            path, context->host.fix_id ? "fix_timeout" : "the timeout");
        if (lock.l_pid != announced && context->host.fix_id) {
            char *line = xasprintf("waiting for %s, which holds %s", holder.text, path);
            log_info("fix %s: %s", context->host.fix_id, line);
            fix_add_output(context, line);
            free(line);
        }
        announced = lock.l_pid;
    }
}

int package_lock(struct fix_context *context, const char *path, struct error *err)
{
    /* A package manager that is started at the last moment would be killed half way. */
    int64_t deadline_ms = context->host.deadline_ms;
    int64_t until_ms = deadline_ms - (deadline_ms - clock_mono_ms()) / RESERVE_DIVISOR;
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
    const char *name;
    int folder = root_open_parent(&context->host.root, path, &name);
    int fd = folder < 0 ? -1 : fd_close_after(folder, openat(folder, name, flags, LOCK_MODE));
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open %s", path);
    return take(context, fd, path, until_ms, err) < 0 ? fd_close_after(fd, -1) : fd;
}

int package_lock_await(struct fix_context *context, const char *path, struct error *err)
{
    int fd = root_find(&context->host.root, path, false);
    if (fd < 0)
        return 0; /* Nobody has ever taken it. */
    close(fd);
    fd = package_lock(context, path, err);
    return fd < 0 ? -1 : fd_close_after(fd, 0);
}
