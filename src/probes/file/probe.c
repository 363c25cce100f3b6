#include "probes/file/probe.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "probes/file/accounts.h"
#include "probes/fs/hash.h"
#include "sys/file.h"

static const char *type_name(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFLNK:
        return "link";
    case S_IFIFO:
        return "fifo";
    case S_IFSOCK:
        return "socket";
    default:
        return "device";
    }
}

void file_describe_mode(json_t *facts, mode_t mode)
{
    json_put_text(facts, "type", type_name(mode));
    json_put(facts, "mode", json_sprintf("%04o", mode & ALLPERMS));
}

static int describe(json_t *facts, const struct probe_context *context, int place)
{
    struct stat status;
    if (fstat(place, &status) < 0)
        return -1;
    file_describe_mode(facts, status.st_mode);
    accounts_describe(facts, context, status.st_uid, status.st_gid);
    bool hashed = S_ISREG(status.st_mode) && status.st_size <= HASHED_BYTES_MAX;
    struct digest digest = {""};
    if (hashed && hash_found_file(place, &digest) < 0)
        return -1;
    if (digest.hex[0])
        json_put_text(facts, "sha256", digest.hex);
    return 0;
}

/* Returns whether the path itself is a symbolic link, and if so puts its target in the facts. */
static bool describe_link(json_t *facts, const struct root *root, const char *path)
{
    char target[PATH_MAX] = "";
    int place = root_find(root, path, false);
    if (place < 0 || fd_close_after(place, (int)readlinkat(place, "", target, PATH_MAX - 1)) < 0)
        return false;
    json_put_text(facts, "link", target);
    return true;
}

json_t *file_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const char *path = json_get_text(input, "path");
    if (!path) {
        error_invalid(err, "the request names no path");
        return NULL;
    }
    json_t *facts = json_object();
    bool is_link = describe_link(facts, &context->root, path);
    int place = root_find(&context->root, path, true);
    if (place < 0 && errno_is_missing()) {
        json_put_text(facts, "type", is_link ? "broken-link" : "missing");
    } else if (place < 0 || describe(facts, context, place) < 0) {
        error_from_errno(err, errno, "cannot read %.400s", path);
        json_set_ref(&facts, NULL);
    }
    if (place >= 0)
        close(place);
    return facts;
}

void file_watch(json_t *input, struct watch_list *watches)
{
    watch_list_add(watches, json_get_text(input, "path"));
}
