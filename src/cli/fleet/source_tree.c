#include "cli/fleet/source_tree.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks/check.h"
#include "checks/directory_tree.h"
#include "sys/file.h"

struct source_walk {
    const char *source;
    size_t top_length; /* Of the part of a local path that lies before the name within the tree. */
    json_t *listing, *sources, *local_files;
    struct error *err;
};

static int add_file(struct source_walk *walk, const FTSENT *item, const char *name)
{
    struct digest digest;
    if (file_digest(item->fts_path, &digest, walk->err) < 0)
        return -1;
    char *key = xasprintf("%s/%s", walk->source, name);
    json_put_text(walk->sources, key, digest.hex);
    free(key);
    json_put_text(walk->local_files, item->fts_path, digest.hex);
    /* As in git, only the owner's bit counts. The others follow from the umask. */
    json_put_text(walk->listing, name,
                  item->fts_statp->st_mode & S_IXUSR ? TREE_EXECUTABLE : TREE_FILE);
    return 0;
}

static int add_link(struct source_walk *walk, const FTSENT *item, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlink(item->fts_path, target, sizeof(target) - 1) < 0)
        return error_from_errno(walk->err, errno, "cannot read %s", item->fts_path);
    if (!text_is_utf8(target, strlen(target)))
        return error_invalid(walk->err, "the target of the link %s is not UTF-8", item->fts_path);
    if (tree_check_link(name, target, walk->err) < 0)
        return error_prefix(walk->err, "%s", walk->source);
    json_put(walk->listing, name, json_sprintf(TREE_LINK "%s", target));
    return 0;
}

static int add_item(struct source_walk *walk, const FTSENT *item)
{
    const char *name = item->fts_path + walk->top_length;
    if (!text_is_utf8(name, strlen(name)))
        return error_invalid(walk->err, "the name of %s is not UTF-8; rename it", item->fts_path);
    if (json_object_size(walk->listing) == TREE_ENTRIES_MAX)
        return error_invalid(walk->err, "%s has more than the limit of %s files, folders and links",
                             walk->source, count_text(TREE_ENTRIES_MAX).text);
    if (item->fts_info == FTS_F)
        return add_file(walk, item, name);
    if (item->fts_info == FTS_SL)
        return add_link(walk, item, name);
    if (item->fts_info != FTS_D)
        return error_invalid(walk->err, "%s is not a file, a folder or a link; remove it",
                             item->fts_path);
    json_put_text(walk->listing, name, TREE_FOLDER);
    return 0;
}

static int visit(struct source_walk *walk, FTS *tree, FTSENT *item)
{
    bool is_top = item->fts_level == FTS_ROOTLEVEL;
    if (!is_top && (text_equal(item->fts_name, ".git") || file_name_is_backup(item->fts_name)))
        return fts_set(tree, item, FTS_SKIP);
    if (item->fts_info == FTS_DNR || item->fts_info == FTS_ERR || item->fts_info == FTS_NS)
        return error_from_errno(walk->err, item->fts_errno, "cannot read %s", item->fts_path);
    if (item->fts_level == FTS_ROOTLEVEL + 1)
        walk->top_length = (size_t)item->fts_pathlen - item->fts_namelen;
    return is_top || item->fts_info == FTS_DP ? 0 : add_item(walk, item);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int walk_folder(struct source_walk *walk, const char *path)
{
    FTS *tree = fts_open((char *const[]){(char *)path, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
    if (!tree)
        return error_from_errno(walk->err, errno, "cannot read %s", path);
    int rc = 0;
    for (FTSENT *item; rc == 0 && (item = fts_read(tree));)
        rc = visit(walk, tree, item);
    /* A walk that broke off must not pass for a smaller tree, whose rest would be purged. */
    if (rc == 0 && errno != 0)
        rc = error_from_errno(walk->err, errno, "cannot read %s", path);
    fts_close(tree);
    return rc;
}

int source_tree_add(json_t *check, const char *path, const char *source, json_t *local_files,
                    struct error *err)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    if (!text_is_utf8(path, strlen(path)))
        return error_invalid(err, "a folder's name in %s is not UTF-8; rename it", path);
    char *tidy = path_tidy(source);
    struct source_walk walk = {.source = tidy,
                               .listing = json_object(),
                               .sources = json_object_get(check, "sources"),
                               .local_files = local_files,
                               .err = err};
    if (!json_is_object(json_object_get(check, "tree")))
        json_put(check, "tree", json_object());
    json_put(json_object_get(check, "tree"), tidy, walk.listing);
    int rc = walk_folder(&walk, path);
    free(tidy);
    return rc;
}
