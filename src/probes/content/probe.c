#include "probes/content/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/base64.h"
#include "probes/fs/hash.h"
#include "sys/file.h"

/* Of all files together. In base64 they must fit in one line from the worker. */
#define ANSWER_BYTES_MAX ((size_t)512 << 10)

PRINTF_LIKE(1, 2)
static json_t *withheld(const char *format, ...)
{
    char why[512];
    va_list args;
    va_start(args, format);
    text_vprintf_clean(why, sizeof(why), format, args);
    va_end(args);
    return json_pack("{ss}", "withheld", why);
}

static json_t *unreadable(int errnum)
{
    return withheld("the agent cannot read it: %s", strerror(errnum));
}

static json_t *behind_link(const struct root *root, const char *path)
{
    char *resolved = root_has(root, path) ? root_resolve(root, path, true) : NULL;
    json_t *answer = withheld("a symbolic link on the host leads %s%s",
                              resolved ? "to " : "nowhere", resolved ? resolved : "");
    free(resolved);
    return answer;
}

static json_t *read_content(int place, off_t size, size_t *room)
{
    if ((uint64_t)size > *room)
        return json_pack("{sI}", "size", (json_int_t)size);
    int fd = open(descriptor_path(place).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return unreadable(errno);

    struct error err;
    struct buf bytes = {0};
    json_t *answer;
    if (fd_read_all(fd, *room, &bytes, &err) < 0) {
        answer = withheld("%s", err.text); /* It has grown, or is one of those in /proc. */
    } else {
        char *encoded = base64_encode(buf_text(&bytes), bytes.length);
        answer = json_pack("{ss}", "content_base64", encoded);
        free(encoded);
        *room -= bytes.length;
    }
    buf_fini(&bytes);
    close(fd);
    return answer;
}

static json_t *describe(int place, const char *desired_sha256, size_t *room)
{
    struct stat status;
    struct digest digest = {""};
    if (fstat(place, &status) < 0)
        return unreadable(errno);
    if (!S_ISREG(status.st_mode))
        return withheld("it is not a regular file on the host");
    if (desired_sha256 && status.st_size <= HASHED_BYTES_MAX && hash_found_file(place, &digest) < 0)
        return unreadable(errno);
    if (text_equal(digest.hex, desired_sha256))
        return json_pack("{sb}", "same", true);
    if (status.st_nlink > 1)
        return withheld("it has other hard links on the host");
    return read_content(place, status.st_size, room);
}

/* Whoever owns a folder on the path can plant a link there, symbolic or hard, to a file that no
 * check names. So a file is read only under its one real name. */
static json_t *look_at(const struct root *root, const json_t *wanted, size_t *room)
{
    const char *path = json_get_text_or(wanted, "path", "");
    struct root strict = root_without_links(root);
    int place = root_find(&strict, path, true);
    if (place < 0 && errno == ELOOP)
        return behind_link(root, path);
    if (place < 0)
        return errno_is_missing() ? json_pack("{sb}", "missing", true) : unreadable(errno);
    json_t *answer = describe(place, json_get_text(wanted, "sha256"), room);
    close(place);
    return answer;
}

json_t *content_look(const struct probe_context *context, json_t *input, struct error *err)
{
    (void)err;
    size_t i, room = ANSWER_BYTES_MAX;
    json_t *wanted, *files = json_array();
    json_array_foreach(json_object_get(input, "files"), i, wanted)
        json_array_append_new(files, look_at(&context->root, wanted, &room));
    return json_pack("{so}", "files", files);
}
