#include "probes/directory/change.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "checks/directory_tree.h"
#include "checks/values/mode.h"
#include "probes/directory/listing.h"
#include "probes/file/accounts.h"
#include "sys/file.h"

#define NEW_FOLDER_MODE 0755U

/* One path of the tree. Either side may be NULL. */
struct tree_item {
    const char *name;
    char *path;
    json_t *wanted, *seen;
};

static bool purges(const struct directory_change *change)
{
    return json_get_flag(change->input, "purge");
}

static bool has_owner(const struct directory_change *change, int64_t uid, int64_t gid)
{
    return (change->owner.uid == ATTRIBUTES_KEPT.uid || change->owner.uid == uid) &&
           (change->owner.gid == ATTRIBUTES_KEPT.gid || change->owner.gid == gid);
}

static bool is_as_wanted(const struct directory_change *change, const struct tree_item *item)
{
    return tree_has_content(item->wanted, item->seen) &&
           tree_has_mode(item->wanted, item->seen, json_get_text(change->input, "file_mode")) &&
           (tree_entry_is(item->seen, "link") ||
            has_owner(change, json_get_int(item->seen, "uid", -1),
                      json_get_int(item->seen, "gid", -1)));
}

/* Whether some folder on the way to `name` passes the test. */
static bool is_below(json_t *entries, const char *name, bool (*test)(const json_t *entry))
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        json_t *above = json_object_getn(entries, name, (size_t)(slash - name));
        if (above && test(above))
            return true;
    }
    return false;
}

static bool is_no_folder(const json_t *entry)
{
    return !tree_entry_is(entry, "directory");
}

static bool is_mount(const json_t *entry)
{
    return json_get_flag(entry, "is_mount");
}

/* Without `purge` we may replace a file, but nothing through which other files are reached. */
static int check_replaceable(const struct directory_change *change, const struct tree_item *item,
                             struct error *err)
{
    if (tree_entry_is_pinned(item->seen))
        return error_set(err, "%.400s is in the way, and is or holds a mount point", item->path);
    if (!purges(change) && tree_entry_is(item->seen, "directory"))
        return error_set(
            err,
            "%.400s is a folder, and the source has none there; move it away, or set \"purge\"",
            item->path);
    if (!purges(change) && tree_entry_is(item->seen, "link") &&
        tree_entry_is(item->wanted, "directory"))
        return error_set(
            err,
            "%.400s is a link, and the source has a folder there; move it away, or set \"purge\"",
            item->path);
    return 0;
}

static int plan_stray(struct directory_change *change, const struct tree_item *item,
                      struct error *err)
{
    if (json_get_flag(item->seen, "is_misnamed"))
        return error_set(err, "cannot purge %.400s; rename or remove it by hand", item->path);
    if (is_below(json_object_get(change->input, "entries"), item->name, is_no_folder))
        return 0; /* It goes with its folder, which a file or a link replaces. */
    if (!tree_entry_is(item->seen, "directory"))
        return file_plan_add_removal(change->plan, item->path, err);
    file_plan_add_pruning(change->plan, item->path);
    return 0;
}

/* Plan what must become of something that the host has. */
static int plan_seen(struct directory_change *change, const struct tree_item *item,
                     struct error *err)
{
    if (item->wanted ? is_as_wanted(change, item) : tree_entry_is_pinned(item->seen))
        return 0;
    json_array_append_new(change->touched, json_string(item->path));
    if (!item->wanted)
        return plan_stray(change, item, err);
    if (tree_entry_is(item->seen, json_get_text(item->wanted, "type")))
        return 0;
    if (check_replaceable(change, item, err) < 0)
        return -1;
    return is_no_folder(item->wanted) ? 0 : file_plan_add_removal(change->plan, item->path, err);
}

/* With the `mode` of ATTRIBUTES_KEPT, a folder that is there keeps its own. */
static int plan_folder(struct directory_change *change, const char *path, mode_t mode,
                       struct error *err)
{
    struct attributes wanted = change->owner;
    wanted.mode = mode;
    mode_t made_mode = mode == ATTRIBUTES_KEPT.mode ? NEW_FOLDER_MODE : mode;
    if (file_plan_add_folder(change->plan, path, made_mode, err) < 0)
        return -1;
    return file_plan_add_folder_attributes(change->plan, path, wanted, err);
}

FILE *directory_change_open(const struct directory_change *change, const char *path,
                            struct error *err)
{
    json_t *write = json_object_get(change->writes, path);
    if (json_get_flag(write, "is_there"))
        return root_read(change->root, path, err);
    char *download = xasprintf("%s/%s", change->context->files, json_get_text(write, "sha256"));
    FILE *content = fopen(download, "rbe");
    if (!content && errno == ENOENT)
        error_set(err, "%.400s has changed since it was audited; try again", path);
    else if (!content)
        error_from_errno(err, errno, "cannot read the new content of %.400s", path);
    free(download);
    return content;
}

/* Even a new mode or owner takes a new file. So one swap makes the whole change, and a file that
 * someone has hard-linked into the tree is not given away. */
static int plan_file(struct directory_change *change, const struct tree_item *item,
                     struct error *err)
{
    const char *sha256 = json_get_text_or(item->wanted, "sha256", "");
    if (!digest_is_valid(sha256))
        return error_invalid(err, "the request names no content for %.400s", item->path);
    unsigned mode =
        tree_file_mode(item->wanted, item->seen, json_get_text(change->input, "file_mode"));
    json_put(change->writes, item->path,
             json_pack("{ss si sb}", "sha256", sha256, "mode", (int)mode, "is_there",
                       tree_has_content(item->wanted, item->seen)));
    FILE *content = directory_change_open(change, item->path, err);
    if (!content)
        return -1;
    struct stat status;
    int64_t bytes = fstat(fileno(content), &status) == 0 ? status.st_size : 0;
    fclose(content);
    return file_plan_add_file(change->plan, item->path, bytes, err);
}

/* Plan to make something that the source has. */
static int plan_wanted(struct directory_change *change, const struct tree_item *item,
                       struct error *err)
{
    if (is_as_wanted(change, item))
        return 0;
    if (purges(change) && is_below(change->seen, item->name, is_mount))
        return error_set(err,
                         "%.400s lies beyond a mount point, which \"purge\" never crosses; give "
                         "that folder a check of its own",
                         item->path);
    if (tree_entry_is(item->wanted, "directory"))
        return plan_folder(change, item->path, ATTRIBUTES_KEPT.mode, err);
    if (!json_get_text(item->wanted, "target"))
        return plan_file(change, item, err);
    json_object_set(change->writes, item->path, item->wanted);
    return file_plan_add_file(change->plan, item->path, 0, err);
}

typedef int item_planner(struct directory_change *change, const struct tree_item *item,
                         struct error *err);

static int plan_each(struct directory_change *change, json_t *entries, item_planner *plan,
                     struct error *err)
{
    const char *name, *top = text_equal(change->path, "/") ? "" : change->path;
    json_t *entry;
    json_object_foreach(entries, name, entry) {
        const struct tree_item item = {
            .name = name,
            .path = xasprintf("%s/%s", top, name),
            .wanted = json_object_get(json_object_get(change->input, "entries"), name),
            .seen = json_object_get(change->seen, name),
        };
        int rc = plan(change, &item, err);
        free(item.path);
        if (rc < 0)
            return -1;
    }
    return 0;
}

static int list_present(struct directory_change *change, struct error *err)
{
    const struct listing_request request = {
        .names = json_object_get(change->input, "entries"),
        .lists_strays = purges(change),
        .entries_max = CHANGE_ENTRIES_MAX,
        .bytes_max = SIZE_MAX,
        .hash_until_ms = NEVER,
    };
    json_t *facts = json_object();
    int rc = listing_add(facts, change->root, change->path, &request, err);
    if (rc == 0 && json_get_flag(facts, "more"))
        rc = error_set(err,
                       "%.400s has more than %s files, folders and links, or more than %d levels; "
                       "if it is the right folder, remove the strays by hand",
                       change->path, count_text(CHANGE_ENTRIES_MAX).text, LISTING_DEPTH_MAX);
    json_set_ref(&change->seen, json_object_get(facts, "entries"));
    json_decref(facts);
    return rc;
}

/* Plan the folder itself, and list what is in it. */
static int plan_top(struct directory_change *change, struct error *err)
{
    struct stat status = {.st_mode = S_IFDIR | NEW_FOLDER_MODE};
    int found = root_find(change->root, change->path, false);
    if (found < 0 ? !errno_is_missing() : fd_close_after(found, fstat(found, &status)) < 0)
        return error_from_errno(err, errno, "cannot examine %.400s", change->path);
    if (!S_ISDIR(status.st_mode))
        return error_set(err, "%.400s is not a folder; move it away first", change->path);

    unsigned mode = status.st_mode & ALLPERMS;
    mode_apply(json_get_text_or(change->input, "mode", ""), true, &mode);
    if (found < 0)
        return plan_folder(change, change->path, mode, err);
    if (mode != (status.st_mode & ALLPERMS) || !has_owner(change, status.st_uid, status.st_gid)) {
        json_array_append_new(change->touched, json_string(change->path));
        if (plan_folder(change, change->path, mode, err) < 0)
            return -1;
    }
    return list_present(change, err);
}

/* Removals are planned first, since a folder may take the place of what they remove. */
int directory_change_plan(struct directory_change *change, struct error *err)
{
    const char *owner = json_get_text(change->input, "owner");
    change->owner = ATTRIBUTES_KEPT;
    change->touched = json_array();
    change->writes = json_object();
    if (owner && accounts_find_owner(&change->context->host.root, owner, &change->owner, err) < 0)
        return -1;
    if (plan_top(change, err) < 0 || plan_each(change, change->seen, plan_seen, err) < 0)
        return -1;
    return plan_each(change, json_object_get(change->input, "entries"), plan_wanted, err);
}

void directory_change_fini(struct directory_change *change)
{
    json_decref(change->seen);
    json_decref(change->touched);
    json_decref(change->writes);
}
