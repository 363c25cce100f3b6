#include "probes/file/probe.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/file/accounts.h"
#include "probes/fs/hash.h"

static const char *type_name(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return "file";
    case S_IFDIR:
        return "directory";
    case S_IFIFO:
        return "fifo";
    case S_IFSOCK:
        return "socket";
    default:
        return "device";
    }
}

static int describe(json_t *facts, const struct root *root, int place)
{
    struct stat status;
    if (fstat(place, &status) < 0)
        return -1;
    json_put_text(facts, "type", type_name(status.st_mode));
    json_put(facts, "mode", json_sprintf("%04o", status.st_mode & ALLPERMS));
    accounts_describe(facts, root, status.st_uid, status.st_gid);
    bool hashed = S_ISREG(status.st_mode) && status.st_size <= HASHED_BYTES_MAX;
    struct digest digest = {""};
    if (hashed && hash_found_file(place, &digest) < 0)
        return -1;
    if (digest.hex[0])
        json_put_text(facts, "sha256", digest.hex);
    return 0;
}

static bool is_link(const struct root *root, const char *path)
{
    int place = root_find(root, path, false);
    if (place < 0)
        return false;
    struct stat status;
    bool link = fstat(place, &status) == 0 && S_ISLNK(status.st_mode);
    close(place);
    return link;
}

json_t *file_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const char *path = json_get_text(input, "path");
    if (!path) {
        error_invalid(err, "the request names no path");
        return NULL;
    }
    int place = root_find(&context->root, path, true);
    if (place < 0 && errno_is_missing())
        return json_pack("{ss}", "type", is_link(&context->root, path) ? "broken-link" : "missing");

    json_t *facts = json_object();
    if (place < 0 || describe(facts, &context->root, place) < 0) {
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
