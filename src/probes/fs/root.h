/* Paths inside the agent's root. No "..", and no symbolic link, absolute or not, leads out of it.
 * A function that returns a descriptor returns -1 with errno set when it fails. */
#ifndef PROBES_FS_ROOT_H
#define PROBES_FS_ROOT_H
#include <stdbool.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"

/* The kernel's own limit for one path. More links are ELOOP, which counts as a broken link. */
#define ROOT_LINKS_MAX 40

struct root {
    const char *path;
    int fd;
    bool refuses_links; /* To follow any is ELOOP. */
};

int root_init(struct root *root, const char *path, struct error *err);
void root_fini(struct root *root);

/* A borrowed view for paths that root_resolve() has given. Whoever owns a folder on such a path may
 * have put a link there since, to lead us to some other file. */
struct root root_without_links(const struct root *root);

/* Returns an O_PATH descriptor, which opens nothing: a FIFO does not block and a device is not
 * activated. `follow` says whether to follow a link in the last place. */
int root_find(const struct root *root, const char *path, bool follow);

/* Whether the path leads to something. A broken link does not. */
bool root_has(const struct root *root, const char *path);

/* root_walk() does as root_find(), one name at a time. `visit`, if given, is called just before
 * each name is looked up. */
typedef void root_visitor(void *context, int folder, const char *name);
int root_walk(const struct root *root, const char *path, bool follow, root_visitor *visit,
              void *context);

/* Unlike what root_find() gives, these descriptors can be synced. `*name` points into `path`. */
int root_open_folder(const struct root *root, const char *path);
int root_open_parent(const struct root *root, const char *path, const char **name);

/* The names in a folder, in no order, as a list of texts that need not be UTF-8. Returns NULL with
 * errno set, which is E2BIG if there are more than `count_max`. */
json_t *root_list_folder(const struct root *root, const char *path, size_t count_max);

/* Returns an absolute path with the links resolved in as much of it as exists, for the caller to
 * free; or NULL with errno set. */
char *root_resolve(const struct root *root, const char *path, bool follow);

/* A path by which this process can reach what a descriptor stands for. */
struct phrase descriptor_path(int fd);

/* Open a regular file for reading, or return NULL. A missing one is ERROR_NOT_FOUND. */
FILE *root_read(const struct root *root, const char *path, struct error *err);

/* The JSON object in a file, or an empty one if there is no such file. */
json_t *root_read_object(const struct root *root, const char *path, struct error *err);

/* The path by which a program that is not confined to the root finds a file in it. The caller frees
 * the path. */
char *root_outer_path(const struct root *root, const char *path, struct error *err);

/* Whether an error number, or errno, says that a path leads to nothing. */
bool errnum_is_missing(int errnum);
bool errno_is_missing(void);
#endif
