#include "probes/user/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/values/user_keys.h"
#include "probes/fs/replace.h"
#include "probes/fs/saved_paths.h"
#include "probes/user/home.h"
#include "sys/file.h"

/* Twice what a check can ask for. A larger file is not read, and is out of sync. */
#define KEYS_BYTES_MAX (2 << 20)

/* Unless it is told otherwise, sshd takes keys from this file too. */
#define SECOND_KEYS_FILE SSH_KEYS_FILE "2"

/* Where a user's keys are. No path has a link on the way, and `root` follows none. */
struct key_place {
    struct root root;
    uid_t uid;
    gid_t gid;
    char *home, *folder, *file, *second_file;
};

static int place_init(struct key_place *place, const struct root *root, const struct account *user,
                      struct error *err)
{
    char *home = home_locate(root, user->home, err);
    if (!home)
        return -1;
    const char *prefix = text_equal(home, "/") ? "" : home;
    *place = (struct key_place){.root = root_without_links(root),
                                .uid = user->id,
                                .gid = user->gid,
                                .home = home,
                                .folder = xasprintf("%s/" SSH_FOLDER, prefix),
                                .file = xasprintf("%s/" SSH_KEYS_FILE, prefix),
                                .second_file = xasprintf("%s/" SECOND_KEYS_FILE, prefix)};
    return 0;
}

static void place_fini(struct key_place *place)
{
    free(place->home);
    free(place->folder);
    free(place->file);
    free(place->second_file);
}

/* A missing path gives a status of all zeros. */
static int status_of(const struct key_place *place, const char *path, struct stat *status,
                     struct error *err)
{
    *status = (struct stat){0};
    int found = root_find(&place->root, path, false);
    if (found < 0 ? errno_is_missing() : fd_close_after(found, fstat(found, status)) == 0)
        return 0;
    return error_from_errno(err, errno, "cannot reach %.200s", path);
}

static int require_type(const char *path, const struct stat *status, mode_t type, struct error *err)
{
    if (!status->st_mode || (status->st_mode & S_IFMT) == type)
        return 0;
    return error_set(err, "%.200s is %s", path,
                     S_ISLNK(status->st_mode) ? "a symbolic link"
                     : type == S_IFDIR        ? "not a folder"
                                              : "not a regular file");
}

/* A hard link too can lead root to a file that the user may not read. */
static int refuse_hard_link(const struct key_place *place, const struct stat *status,
                            struct error *err)
{
    if (!S_ISREG(status->st_mode) || status->st_nlink <= 1 || status->st_uid == place->uid)
        return 0;
    return error_set(err, "%.200s is a hard link to someone else's file", place->file);
}

/* These are the rules of sshd's StrictModes, which is on by default. */
static int check_home(const struct key_place *place, struct error *err)
{
    struct stat home;
    if (status_of(place, place->home, &home, err) < 0)
        return -1;
    if (!S_ISDIR(home.st_mode))
        return error_set(err, "the home %.200s is missing; create it first", place->home);
    if (home.st_uid != place->uid && home.st_uid != 0)
        return error_set(err, "the home %.200s belongs to uid %u, so sshd would ignore its keys",
                         place->home, home.st_uid);
    if (home.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(err,
                         "the home %.200s has mode %04o, so sshd may ignore its keys; "
                         "run `chmod go-w` on it",
                         place->home, home.st_mode & ALLPERMS);
    return 0;
}

/* The fix leaves that file alone, since on some hosts it is the only one that sshd reads. */
static int refuse_second_file(const struct key_place *place, struct error *err)
{
    struct stat status;
    if (status_of(place, place->second_file, &status, err) < 0)
        return -1;
    if (status.st_size == 0)
        return 0;
    return error_set(err, "sshd may also take keys from %.200s; remove it", place->second_file);
}

static void put_access(json_t *ssh, const char *key, const struct stat *status)
{
    if (status->st_mode)
        json_put(ssh, key,
                 json_pack("{sI si}", "uid", (json_int_t)status->st_uid, "mode",
                           (int)(status->st_mode & ALLPERMS)));
}

/* sshd reads a line up to its first NUL, and then goes on with the next. */
static int list_keys(const struct buf *text, json_t *keys, struct error *err)
{
    const char *at = buf_text(text), *end = at + text->length;
    for (int number = 1; at < end; number++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        char *line = xstrndup(at, strcspn(at, "\n"));
        struct digest digest;
        if (!strchr("#", line[strspn(line, " \t\r")]))
            json_array_append_new(keys,
                                  json_pack("{si ss*}", "line", number, "sha256",
                                            ssh_key_digest(line, &digest) ? digest.hex : NULL));
        free(line);
        if (json_array_size(keys) > SSH_KEYS_MAX)
            return error_set(err, "more than the limit of %d keys", SSH_KEYS_MAX);
        at = newline ? newline + 1 : end;
    }
    return 0;
}

/* The status is that of the open file, since the user may swap it at any time. */
static int read_keys(const struct key_place *place, json_t *ssh, struct error *err)
{
    FILE *file = root_read(&place->root, place->file, err);
    if (!file)
        return -1;
    struct stat status;
    struct buf text = {0};
    int rc = fstat(fileno(file), &status) < 0
                 ? error_from_errno(err, errno, "cannot read %.200s", place->file)
                 : refuse_hard_link(place, &status, err);
    if (rc == 0 && (fd_read_all(fileno(file), KEYS_BYTES_MAX, &text, err) < 0 ||
                    list_keys(&text, json_object_get(ssh, "keys"), err) < 0))
        rc = error_prefix(err, "%.200s", place->file);
    if (rc == 0)
        put_access(ssh, "file", &status);
    buf_fini(&text);
    fclose(file);
    return rc;
}

static int describe(const struct key_place *place, json_t *ssh, struct error *err)
{
    struct stat folder, file;
    if (status_of(place, place->folder, &folder, err) < 0 ||
        require_type(place->folder, &folder, S_IFDIR, err) < 0 ||
        status_of(place, place->file, &file, err) < 0 ||
        require_type(place->file, &file, S_IFREG, err) < 0 || refuse_second_file(place, err) < 0)
        return -1;
    put_access(ssh, "folder", &folder);
    if (!file.st_mode)
        return 0;
    return check_home(place, err) < 0 ? -1 : read_keys(place, ssh, err);
}

/* Trouble is a fact and no error, since a check without `ssh_keys` has the same probe. */
json_t *user_keys_look(const struct root *root, const struct account *user)
{
    struct error err;
    struct key_place place;
    json_t *ssh = json_pack("{s[]}", "keys");
    int rc = place_init(&place, root, user, &err);
    if (rc == 0) {
        rc = describe(&place, ssh, &err);
        place_fini(&place);
    }
    if (rc < 0) {
        json_object_clear(ssh);
        json_put_text(ssh, "trouble", err.text);
    }
    return ssh;
}

void user_keys_watch(struct watch_list *watches, const struct account *user)
{
    struct error ignored;
    struct key_place place;
    const struct root *root = watches->root;
    if (place_init(&place, root, user, &ignored) < 0)
        return;
    watches->root = &place.root;
    watch_list_add(watches, place.file);
    watch_list_add(watches, place.second_file);
    watches->root = root;
    place_fini(&place);
}

/* A link in the file's place is simply replaced. One in the folder's place is not, since that would
 * take the rest of ~/.ssh away from the user. */
static int check_place(const struct key_place *place, struct error *err)
{
    struct stat folder, file;
    if (check_home(place, err) < 0 || status_of(place, place->folder, &folder, err) < 0 ||
        status_of(place, place->file, &file, err) < 0)
        return -1;
    if (require_type(place->folder, &folder, S_IFDIR, err) < 0 ||
        (S_ISDIR(file.st_mode) && require_type(place->file, &file, S_IFREG, err) < 0) ||
        refuse_hard_link(place, &file, err) < 0)
        return error_set(err, "%s; remove it first", err->text);
    return refuse_second_file(place, err);
}

int user_keys_check_place(const struct root *root, const struct account *user, struct error *err)
{
    struct key_place place;
    if (place_init(&place, root, user, err) < 0)
        return -1;
    int rc = check_place(&place, err);
    place_fini(&place);
    return rc;
}

/* A new folder is no entry of its own, so that an undo leaves it if it holds more by then. */
static int save(struct saving *saving, const struct key_place *place, struct error *err)
{
    bool has_folder = root_has(&place->root, place->folder);
    json_t *paths = has_folder ? json_pack("{sn sn}", place->folder, place->file)
                               : json_pack("{sn}", place->file);
    if (!paths)
        return error_set(err, "the name of the home is not UTF-8");
    size_t count = json_array_size(saving->step->entries);
    int rc = saved_paths_add(saving, &place->root, paths, NULL, err);
    if (rc == 0 && (rc = saved_step_write(saving->step, err)) < 0)
        saved_paths_drop(saving, count);
    json_decref(paths);
    return rc;
}

static int prepare_folder(const struct key_place *place)
{
    int home = root_open_folder(&place->root, place->home);
    if (home < 0)
        return -1;
    bool exists =
        mkdirat(home, SSH_FOLDER, SSH_FOLDER_MODE) == 0 ? fsync(home) == 0 : errno == EEXIST;
    int folder = fd_close_after(
        home, exists ? openat(home, SSH_FOLDER, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1);
    const struct attributes wanted = {SSH_FOLDER_MODE, place->uid, place->gid, NULL};
    return folder < 0 ? -1 : fd_close_after(folder, attributes_set(folder, wanted));
}

/* A transaction would follow a link in the file's place, so this goes one level below it. */
static int write_file(const struct key_place *place, const struct buf *text)
{
    FILE *content = fmemopen(text->data, text->length, "r");
    if (!content)
        return -1;
    const struct attributes wanted = {SSH_KEYS_MODE, place->uid, place->gid, NULL};
    int rc = replace_with_file(&place->root, place->file, content, wanted);
    int cause = rc > 0 ? EROFS : errno;
    fclose(content);
    errno = cause;
    return rc == 0 ? 0 : -1;
}

static int write_keys(struct saving *saving, const struct key_place *place, json_t *lines,
                      struct error *err)
{
    if (check_place(place, err) < 0 || (saving_is_wanted(saving) && save(saving, place, err) < 0 &&
                                        saving_fall_short(saving, err) < 0))
        return -1;
    struct buf text = {0};
    buf_add_text(&text, "# Written by Muster, which removes any other key.\n");
    for (size_t i = 0; i < json_array_size(lines); i++)
        buf_printf(&text, "%s\n", json_string_value(json_array_get(lines, i)));
    int rc = 0;
    if (prepare_folder(place) < 0 || write_file(place, &text) < 0)
        rc = error_from_errno(err, errno, "cannot write %.400s", place->file);
    buf_fini(&text);
    saved_paths_seal(saving, &place->root);
    return rc;
}

int user_keys_write(struct fix_context *context, const struct account *user, json_t *lines,
                    struct error *err)
{
    struct key_place place;
    if (place_init(&place, &context->host.root, user, err) < 0)
        return -1;
    int rc = write_keys(&context->saving, &place, lines, err);
    place_fini(&place);
    return rc;
}
