/* The package's files are copied into a tree, as dpkg-repack would do if hosts had it, and dpkg-deb
 * packs that. Files that are missing on the host, such as excluded documents, stay missing. */
#include "probes/package/deb_repack.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "probes/fs/draft.h"
#include "probes/package/dpkg.h"
#include "probes/package/dpkg_tool.h"
#include "probes/package/tool.h"
#include "sys/clock.h"
#include "sys/file.h"

#define CONTROL "/DEBIAN"
#define CONTROL_MODE 0755 /* dpkg-deb insists on it. */
#define TEXT_MODE 0644
#define CONFFILE_BYTES_MAX (16 << 20) /* A larger one counts as edited. */

/* The tree, and the .deb file beside it. dpkg gives sizes in KiB. */
#define ROOM_BYTES_PER_KIB 2048

struct repack {
    struct fix_context *context;
    json_t *package;
    char *tree;
    json_t *sources;   /* {PATH: where it is on the host}, in the order of dpkg's list. */
    json_t *parents;   /* {PATH: true} for each that has another below it. */
    json_t *conffiles; /* From dpkg_conffiles(). */
};

static int query(struct repack *repack, const char *action, struct buf *answer, struct error *err)
{
    json_t *command = TOOL_ADD(dpkg_query_command(&repack->context->host.root), action, "--",
                               json_get_text(repack->package, "id"));
    return tool_ask(repack->context, command, answer, err) == 0 ? 0 : -1;
}

/* A path may be followed by a line that ends "diverted to: PLACE" or "diverted by X to: PLACE". */
static int read_list(struct repack *repack, struct error *err)
{
    struct buf answer = {0};
    int rc = query(repack, "--listfiles", &answer, err);
    if (rc == 0 && !text_is_utf8(buf_text(&answer), answer.length))
        rc = error_set(err, "the name of one of its files is not UTF-8");
    const char *path = NULL;
    for (char *rest = answer.data, *line; rc == 0 && (line = strsep(&rest, "\n"));) {
        const char *place = strstr(line, " to: /");
        if (line[0] == '/' && !text_equal(line, "/.")) {
            path = line;
            json_put_text(repack->sources, path, path);
            json_object_setn_new(repack->parents, path, (size_t)(strrchr(path, '/') - path),
                                 json_true());
        } else if (path && place && !text_starts_with(line, "package diverts")) {
            json_put_text(repack->sources, path, strchr(place, '/'));
        }
    }
    buf_fini(&answer);
    return rc;
}

/* These return -1 with errno set. */

static int copy_file(int source, const char *place)
{
    FILE *content = fopen(descriptor_path(source).text, "re");
    if (!content)
        return -1;
    int fd = open(place, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int rc = fd < 0 ? -1 : fd_close_after(fd, stream_copy(content, fd)), cause = errno;
    fclose(content);
    errno = cause;
    return rc;
}

static int copy_link(int source, const char *place)
{
    char target[PATH_MAX + 1] = "";
    return readlinkat(source, "", target, PATH_MAX) < 0 ? -1 : symlink(target, place);
}

static int copy_thing(int source, const char *place)
{
    struct stat status;
    if (fstat(source, &status) < 0)
        return -1;
    errno = ENOTSUP;
    int rc = S_ISDIR(status.st_mode)   ? mkdir(place, S_IRWXU)
             : S_ISLNK(status.st_mode) ? copy_link(source, place)
             : S_ISREG(status.st_mode) ? copy_file(source, place)
                                       : -1;
    if (rc < 0 || lchown(place, status.st_uid, status.st_gid) < 0)
        return -1;
    const struct timespec times[] = {status.st_atim, status.st_mtim};
    utimensat(AT_FDCWD, place, times, AT_SYMLINK_NOFOLLOW);
    return S_ISLNK(status.st_mode) ? 0 : chmod(place, status.st_mode & ALLPERMS);
}

/* Each parent is a folder in the tree, even where the host has a link, as it has at /lib. So no
 * link in the tree can lead a later file out of it. */
static int copy_in(struct repack *repack, const char *path, const char *from, struct error *err)
{
    char *place = xasprintf("%s%s", repack->tree, path);
    char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    int source = root_find(&repack->context->host.root, from,
                           json_object_get(repack->parents, path) != NULL);
    int rc = 0;
    if (*parent && !json_object_get(repack->sources, parent))
        rc = error_set(err, "dpkg's list of its files lacks the folder %s", parent);
    else if (source < 0 ? !errno_is_missing() : copy_thing(source, place) < 0)
        rc = error_from_errno(err, errno, "cannot copy %s", from);
    if (source >= 0)
        close(source);
    free(parent);
    free(place);
    return rc;
}

static int copy_files(struct repack *repack, struct error *err)
{
    const char *path;
    json_t *from;
    json_object_foreach(repack->sources, path, from) {
        if (clock_mono_ms() >= repack->context->host.deadline_ms)
            return error_as(err, ERROR_UNAVAILABLE, "it was not done in time; raise fix_timeout");
        if (!json_is_null(json_object_get(repack->conffiles, path)) &&
            copy_in(repack, path, json_string_value(from), err) < 0)
            return -1;
    }
    return 0;
}

static bool has_md5(const char *path, const char *wanted)
{
    struct buf content = {0};
    struct error unreadable;
    unsigned char md5[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    if (digest_md5() && file_read(path, CONFFILE_BYTES_MAX, &content, &unreadable) == 0 &&
        EVP_Digest(buf_text(&content), content.length, md5, &length, digest_md5(), NULL))
        hex_encode(hex, md5, length);
    buf_fini(&content);
    return text_equal(hex, wanted);
}

/* dpkg takes the conffile in a package for the one that its maker shipped, and the next upgrade
 * replaces a file that equals it. So the owner's edits must not be packed. The shipped text is
 * lost; all that matters is that this differs from what is on the host. */
static int mask_edits(const char *place, const char *md5, struct error *err)
{
    static const char stand_in[] = "# The packaged version of this edited file was not kept.\n";
    struct stat status;
    bool is_file = lstat(place, &status) == 0 && S_ISREG(status.st_mode);
    if (is_file && has_md5(place, md5))
        return 0;
    char *parent = xstrndup(place, (size_t)(strrchr(place, '/') - place));
    int rc = folder_make(parent, CONTROL_MODE, err);
    free(parent);
    return rc < 0 ? -1 : file_replace(place, stand_in, strlen(stand_in), TEXT_MODE, err);
}

static int write_control_file(struct repack *repack, const char *name, const struct buf *text,
                              struct error *err)
{
    char *path = xasprintf("%s" CONTROL "/%s", repack->tree, name);
    int rc = file_replace(path, buf_text(text), text->length, TEXT_MODE, err);
    free(path);
    return rc;
}

static int write_conffiles(struct repack *repack, struct error *err)
{
    struct buf list = {0};
    const char *path;
    json_t *md5;
    int rc = 0;
    json_object_foreach(repack->conffiles, path, md5) {
        if (rc < 0 || json_is_null(md5) || !json_object_get(repack->sources, path))
            continue;
        char *place = xasprintf("%s%s", repack->tree, path);
        rc = mask_edits(place, json_string_value(md5), err);
        buf_printf(&list, "%s\n", path);
        free(place);
    }
    if (rc == 0 && list.length > 0)
        rc = write_control_file(repack, "conffiles", &list, err);
    buf_fini(&list);
    return rc;
}

/* The control file is dpkg's paragraph, less the fields that dpkg has added to it. */
static int write_control(struct repack *repack, struct error *err)
{
    static const char *const added[] = {"Status",           "Conffiles",        "Config-Version",
                                        "Triggers-Pending", "Triggers-Awaited", NULL};
    struct buf answer = {0}, control = {0};
    int rc = query(repack, "--status", &answer, err);
    bool wanted = true;
    for (char *rest = answer.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *field = xstrndup(line, strcspn(line, ":"));
        wanted = line[0] == ' ' ? wanted : text_find(added, field) < 0;
        if (wanted)
            buf_printf(&control, "%s\n", line);
        free(field);
    }
    if (rc == 0)
        rc = write_control_file(repack, "control", &control, err);
    buf_fini(&control);
    buf_fini(&answer);
    return rc;
}

/* These are its scripts, triggers, checksums and the like. */
static int copy_control_files(struct repack *repack, struct error *err)
{
    struct buf answer = {0};
    int rc = query(repack, "--control-list", &answer, err);
    for (char *rest = answer.data, *name; rc == 0 && (name = strsep(&rest, "\n")) && rest;) {
        char *from =
            xasprintf(DPKG_FOLDER "/info/%s.%s", json_get_text(repack->package, "id"), name);
        char *place = xasprintf("%s" CONTROL "/%s", repack->tree, name);
        int source = root_find(&repack->context->host.root, from, true);
        if (source < 0 || fd_close_after(source, copy_thing(source, place)) < 0)
            rc = error_from_errno(err, errno, "cannot copy %s", from);
        free(place);
        free(from);
    }
    buf_fini(&answer);
    return rc;
}

static int make_tree(struct repack *repack, struct error *err)
{
    char *control = xasprintf("%s" CONTROL, repack->tree);
    int rc = folder_make(control, CONTROL_MODE, err);
    if (rc == 0 && (chmod(repack->tree, CONTROL_MODE) < 0 || chmod(control, CONTROL_MODE) < 0))
        rc = error_from_errno(err, errno, "cannot make %s", control);
    free(control);
    return rc < 0 || read_list(repack, err) < 0 || copy_files(repack, err) < 0 ||
                   copy_control_files(repack, err) < 0 || write_conffiles(repack, err) < 0
               ? -1
               : write_control(repack, err);
}

static int pack(struct repack *repack, struct error *err)
{
    struct buf notices = {0};
    json_t *command =
        TOOL_ADD(tool_command(), "dpkg-deb", "--nocheck", "-Zgzip", "-z1", "--build", repack->tree);
    tool_add_format(command, "%s.deb", repack->tree);
    int status = tool_ask(repack->context, command, &notices, err);
    buf_fini(&notices);
    return status == 0 ? 0 : -1;
}

int deb_repack(struct fix_context *context, json_t *package, const char *work, struct error *err)
{
    if (!dpkg_is_unpacked_whole(package))
        return error_set(err, "it is only half installed");
    uint64_t kib = strtoull(json_get_text(package, "size"), NULL, 10);
    if (folder_check_room(work, kib * ROOM_BYTES_PER_KIB, err) < 0)
        return -1;
    struct repack repack = {context,       package,       xasprintf("%s/tree", work),
                            json_object(), json_object(), dpkg_conffiles(package)};
    int rc = make_tree(&repack, err) < 0 ? -1 : pack(&repack, err);
    tree_remove(repack.tree);
    free(repack.tree);
    json_decref(repack.sources);
    json_decref(repack.parents);
    json_decref(repack.conffiles);
    return rc;
}
