#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "probes/file/accounts.h"
#include "probes/file/fix.h"

#define HASHED_BYTES_MAX (INT64_C(4) << 30)

int probe_hash_file(int place, struct digest *digest)
{
    int fd = open(descriptor_path(place).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -1;

    EVP_MD_CTX *context = digest_start();
    char chunk[65536];
    ssize_t got = 1;
    for (int64_t total = 0; got > 0 && total <= HASHED_BYTES_MAX; total += got) {
        got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        digest_add(context, chunk, got > 0 ? (size_t)got : 0);
    }
    int cause = errno;
    *digest = digest_finish(context);
    if (got != 0)
        digest->hex[0] = '\0';
    close(fd);
    errno = cause;
    return got < 0 ? -1 : 0;
}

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
    if (hashed && probe_hash_file(place, &digest) < 0)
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

static json_t *look(const struct probe_context *context, json_t *input, struct error *err)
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
        json_hold(&facts, NULL);
    }
    if (place >= 0)
        close(place);
    return facts;
}

static void watch(json_t *input, struct trail *trail)
{
    trail_add(trail, json_get_text(input, "path"));
}

const struct probe file_probe = {.kind = "file", .watch = watch, .look = look, .fix = file_fix};
