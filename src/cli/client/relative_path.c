#include "cli/client/relative_path.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

char *path_beside(const char *file, const char *name)
{
    struct stat status;
    const char *slash = strrchr(file, '/');
    bool in_folder = slash && !text_equal(file, "/dev/stdin") && stat(file, &status) == 0 &&
                     S_ISREG(status.st_mode);
    if (name[0] == '/' || !in_folder)
        return xstrdup(name);
    return xasprintf("%.*s/%s", (int)(slash - file), file, name);
}
