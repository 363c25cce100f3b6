#include "probes/fs/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/fs/folder.h"
#include "sys/file.h"

/* A walk keeps a descriptor open for each folder on its way. A deeper path is ENAMETOOLONG. */
#define DEPTH_MAX 256

int root_init(struct root *root, const char *path, struct error *err)
{
    *root = (struct root){.path = path, .fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    return root->fd < 0 ? error_from_errno(err, errno, "cannot open the root %s", path) : 0;
}

void root_fini(struct root *root)
{
    close(root->fd);
}

struct root root_without_links(const struct root *root)
{
    return (struct root){.path = root->path, .fd = root->fd, .refuses_links = true};
}

bool errnum_is_missing(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP;
}

bool errno_is_missing(void)
{
    return errnum_is_missing(errno);
}

struct path_walk {
    int places[DEPTH_MAX + 1]; /* From the root, which is borrowed, down to where we stand. */
    size_t depth;
    size_t links_left;
    char *path;
    const char *rest; /* What is left of `path`. */
};

static void climb_to(struct path_walk *walk, size_t depth)
{
    while (walk->depth > depth)
        close(walk->places[walk->depth--]);
}

/* We stand on a link: step back, and put its target before the rest of the path. */
static int follow_link(struct path_walk *walk)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk->places[walk->depth], "", target, sizeof(target));
    if (length <= 0)
        return length < 0 ? errno : ENOENT;
    if (walk->links_left-- == 0)
        return ELOOP;
    climb_to(walk, target[0] == '/' ? 0 : walk->depth - 1);

    char *path = xasprintf("%.*s%s", (int)length, target, walk->rest);
    free(walk->path);
    walk->rest = walk->path = path;
    return 0;
}

/* Step down to `name`. Like follow_link(), this returns an errno value. */
static int descend(struct path_walk *walk, const char *name, bool follow)
{
    if (walk->depth == DEPTH_MAX)
        return ENAMETOOLONG;
    int fd = openat(walk->places[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno;
    walk->places[++walk->depth] = fd;

    struct stat status;
    bool is_last = *walk->rest == '\0';
    if (fstat(fd, &status) < 0)
        return errno;
    if (S_ISLNK(status.st_mode) && (follow || !is_last))
        return follow_link(walk);
    return is_last || S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
}

int root_walk(const struct root *root, const char *path, bool follow, root_visitor *visit,
              void *context)
{
    struct path_walk walk = {.places = {root->fd},
                             .links_left = root->refuses_links ? 0 : ROOT_LINKS_MAX,
                             .path = xstrdup(path)};
    walk.rest = walk.path;

    int failure = 0;
    while (!failure && *(walk.rest += strspn(walk.rest, "/"))) {
        char *name = xstrndup(walk.rest, strcspn(walk.rest, "/"));
        walk.rest += strlen(name);
        if (text_equal(name, "..")) {
            climb_to(&walk, walk.depth > 0 ? walk.depth - 1 : 0);
        } else if (!text_equal(name, ".")) {
            if (visit)
                visit(context, walk.places[walk.depth], name);
            failure = descend(&walk, name, follow);
        }
        free(name);
    }
    int fd = failure ? -1 : fcntl(walk.places[walk.depth], F_DUPFD_CLOEXEC, 0);
    failure = failure ? failure : errno;
    climb_to(&walk, 0);
    free(walk.path);
    errno = failure;
    return fd;
}

int root_find(const struct root *root, const char *path, bool follow)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | (follow ? 0U : O_NOFOLLOW),
        .resolve = RESOLVE_IN_ROOT | (root->refuses_links ? RESOLVE_NO_SYMLINKS : 0U),
    };
    int fd = (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how));
    if (fd >= 0 || errno == ENOENT)
        return fd;
    /* Old kernels and sandboxes lack the call, and it balks at renames and at links in /proc. */
    return root_walk(root, path, follow, NULL, NULL);
}

bool root_has(const struct root *root, const char *path)
{
    int fd = root_find(root, path, true);
    return fd >= 0 && close(fd) == 0;
}

int root_open_folder(const struct root *root, const char *path)
{
    int found = root_find(root, path, true);
    return found < 0 ? -1 : fd_close_after(found, openat(found, ".", O_DIRECTORY | O_CLOEXEC));
}

int root_open_parent(const struct root *root, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    char *parent = xasprintf("/%.*s", (int)(*name - path), path);
    int fd = root_open_folder(root, parent);
    free(parent);
    return fd;
}

struct name_list {
    json_t *names;
    size_t count_max;
};

static int add_name(void *context, int folder, const char *name)
{
    (void)folder;
    struct name_list *list = context;
    if (json_array_size(list->names) == list->count_max) {
        errno = E2BIG;
        return -1;
    }
    return json_array_append_new(list->names, json_string_nocheck(name));
}

json_t *root_list_folder(const struct root *root, const char *path, size_t count_max)
{
    int folder = root_find(root, path, true);
    if (folder < 0)
        return NULL;
    struct name_list list = {json_array(), count_max};
    if (fd_close_after(folder, folder_each(folder, add_name, &list)) < 0)
        json_set_ref(&list.names, NULL);
    return list.names;
}

/* Where the kernel has a descriptor, with no slash at the end: "" for the system's root. */
static ssize_t locate(int fd, char path[static PATH_MAX])
{
    ssize_t length = readlink(descriptor_path(fd).text, path, PATH_MAX - 1);
    if (length >= 0)
        path[length = length == 1 ? 0 : length] = '\0';
    return length;
}

char *root_resolve(const struct root *root, const char *path, bool follow)
{
    char *known = xstrdup(path);
    size_t length = strlen(path);
    int fd = follow ? root_find(root, path, true) : -1;
    for (char *slash; fd < 0 && (slash = strrchr(known, '/'));) {
        *slash = '\0';
        length = strlen(known);
        fd = root_find(root, length ? known : "/", true);
    }
    free(known);
    char top[PATH_MAX], found[PATH_MAX];
    if (fd < 0 || fd_close_after(fd, locate(fd, found) < 0 ? -1 : 0) < 0 ||
        locate(root->fd, top) < 0)
        return NULL;
    errno = EXDEV; /* The only failure left is that the file has been moved out of the root. */
    return text_starts_with(found, top) ? xasprintf("%s%s", found + strlen(top), path + length)
                                        : NULL;
}

struct phrase descriptor_path(int fd)
{
    struct phrase path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

FILE *root_read(const struct root *root, const char *path, struct error *err)
{
    int fd = root_find(root, path, true);
    if (fd < 0) {
        bool missing = errno_is_missing();
        error_from_errno(err, errno, "cannot open %s", path);
        err->kind = missing ? ERROR_NOT_FOUND : ERROR_FAILED;
        return NULL;
    }
    FILE *file = NULL;
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        error_set(err, "%s is not a regular file", path);
    else if (!(file = fopen(descriptor_path(fd).text, "re")))
        error_from_errno(err, errno, "cannot open %s", path);
    close(fd);
    return file;
}

json_t *root_read_object(const struct root *root, const char *path, struct error *err)
{
    FILE *file = root_read(root, path, err);
    if (!file)
        return err->kind == ERROR_NOT_FOUND ? json_object() : NULL;
    json_t *object = json_loadf(file, 0, NULL);
    fclose(file);
    if (json_is_object(object))
        return object;
    json_decref(object);
    error_set(err, "%s is damaged; restore it from a backup, or delete it", path);
    return NULL;
}

char *root_outer_path(const struct root *root, const char *path, struct error *err)
{
    char *inner = root_resolve(root, path, false);
    if (!inner) {
        error_from_errno(err, errno, "cannot find %s", path);
        return NULL;
    }
    char *outer = xasprintf("%s%s", text_equal(root->path, "/") ? "" : root->path, inner);
    free(inner);
    return outer;
}
