#include "guard/stamps.h"

#include <sys/stat.h>

time_t stamps_add(json_t *stamps, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        json_put_text(stamps, path, "missing");
        return 0;
    }
    json_put(stamps, path,
             json_sprintf("%jx %jx %jx.%lx", (uintmax_t)status.st_ino, (uintmax_t)status.st_size,
                          (uintmax_t)status.st_ctim.tv_sec, (unsigned long)status.st_ctim.tv_nsec));
    return status.st_ctim.tv_sec;
}

bool stamps_are_current(json_t *stamps)
{
    json_t *now = json_object(), *stamp;
    const char *path;
    json_object_foreach(stamps, path, stamp)
        stamps_add(now, path);
    bool current = json_equal(now, stamps);
    json_decref(now);
    return current;
}
