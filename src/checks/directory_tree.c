#include "checks/directory_tree.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks/file_attributes.h"
#include "checks/values/mode.h"

#define NAME_BYTES_MAX 255 /* Linux's limit for one name in a path. */
#define TARGET_BYTES_MAX 4095
#define PLAIN_MODE 0644U
#define SET_ID 06000U
#define OWNER_RUNS 0100U
#define ANYONE_RUNS 0111U
#define OTHERS_READ 0044U

/* Step over one name of a path, and the slash after it. */
static const char *next_name(const char *path)
{
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool starts_with_name(const char *path, const char *name)
{
    return text_starts_with(path, name) && strcspn(path, "/") == strlen(name);
}

static size_t folders_above(const char *name)
{
    size_t count = 0;
    for (; *name; name++)
        count += *name == '/';
    return count;
}

/* A ".." after a name is refused, since that name may itself be a link. */
int tree_check_link(const char *name, const char *target, struct error *err)
{
    if (!*target || strlen(target) > TARGET_BYTES_MAX)
        return error_invalid(err, "the link %.200s has an empty or overlong target", name);
    size_t climbs_left = folders_above(name);
    bool leaves = target[0] == '/';
    for (const char *at = target; *at && !leaves; at = next_name(at)) {
        if (starts_with_name(at, ".."))
            leaves = climbs_left-- == 0;
        else if (!starts_with_name(at, ".") && !starts_with_name(at, ""))
            climbs_left = 0;
    }
    if (!leaves)
        return 0;
    return error_invalid(err,
                         "the link %.200s leads to %.200s, which may be outside the source folder; "
                         "give it the shortest relative target, or a `file` check with `link`",
                         name, target);
}

static bool is_plain_path(const char *name)
{
    for (const char *at = name; *at; at = next_name(at)) {
        if (starts_with_name(at, "") || starts_with_name(at, ".") || starts_with_name(at, "..") ||
            strcspn(at, "/") > NAME_BYTES_MAX)
            return false;
    }
    return *name && name[strlen(name) - 1] != '/';
}

static int check_name(json_t *listing, const char *name, struct error *err)
{
    if (!is_plain_path(name))
        return error_invalid(err, "\"%.200s\" is not a plain path within the folder", name);
    if (folders_above(name) >= TREE_DEPTH_MAX)
        return error_invalid(err, "%.200s lies deeper than the limit of %d levels", name,
                             TREE_DEPTH_MAX);
    const char *slash = strrchr(name, '/');
    json_t *parent = slash ? json_object_getn(listing, name, (size_t)(slash - name)) : NULL;
    if (slash && !text_equal(json_string_value(parent), TREE_FOLDER))
        return error_invalid(err, "the folder of %.200s is not listed", name);
    return 0;
}

static json_t *digest_in(json_t *sources, const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    json_t *digest = json_object_get(sources, path);
    free(path);
    return digest;
}

static int check_entry(json_t *sources, const char *folder, const char *name, const char *what,
                       struct error *err)
{
    if (text_starts_with(what, TREE_LINK))
        return tree_check_link(name, what + strlen(TREE_LINK), err);
    if (text_equal(what, TREE_FOLDER))
        return 0;
    if (!text_equal(what, TREE_FILE) && !text_equal(what, TREE_EXECUTABLE))
        return error_invalid(err, "%.200s must be file, executable, folder or link TARGET", name);
    if (!digest_in(sources, folder, name))
        return error_invalid(err, "\"sources\" has no digest for %.200s", name);
    return 0;
}

static int check_listing(json_t *listing, json_t *sources, const char *folder, struct error *err)
{
    if (!json_is_object(listing))
        return error_invalid(err, "expected a mapping from each path in it to what that is");
    if (json_object_size(listing) > TREE_ENTRIES_MAX)
        return error_invalid(err, "it has more than the limit of %s files, folders and links",
                             count_text(TREE_ENTRIES_MAX).text);
    if (json_dumpb(listing, NULL, 0, JSON_COMPACT) > TREE_BYTES_MAX)
        return error_invalid(err, "the names in it take more than the limit of %s",
                             count_of(TREE_BYTES_MAX, "byte").text);
    const char *name;
    json_t *what;
    json_object_foreach(listing, name, what) {
        if (check_name(listing, name, err) < 0 ||
            check_entry(sources, folder, name, json_get_text_or(listing, name, ""), err) < 0)
            return -1;
    }
    return 0;
}

int tree_validate(json_t *tree, json_t *sources, struct error *err)
{
    if (!json_is_object(tree))
        return error_invalid(err, "expected a mapping from each source folder to what is in it");
    size_t count = 0;
    const char *folder;
    json_t *listing;
    json_object_foreach(tree, folder, listing) {
        if (check_listing(listing, sources, folder, err) < 0)
            return error_prefix(err, "%.200s", folder);
        count += 1 + json_object_size(listing);
    }
    if (count > SOURCES_MAX)
        return error_invalid(err, "more than the limit of %s files, folders and links in all",
                             count_text(SOURCES_MAX).text);
    return 0;
}

static json_t *entry_new(const char *what, json_t *digest)
{
    if (text_starts_with(what, TREE_LINK))
        return json_pack("{ss ss}", "type", "link", "target", what + strlen(TREE_LINK));
    if (text_equal(what, TREE_FOLDER))
        return json_pack("{ss}", "type", "directory");
    return json_pack("{ss sO so*}", "type", "file", "sha256", digest, "executable",
                     text_equal(what, TREE_EXECUTABLE) ? json_true() : NULL);
}

json_t *tree_bind(json_t *tree, json_t *sources, const char *folder)
{
    json_t *listing = json_object_get(tree, folder), *what;
    json_t *entries = listing ? json_object() : NULL;
    const char *name;
    json_object_foreach(listing, name, what)
        json_put(entries, name,
                 entry_new(json_string_value(what), digest_in(sources, folder, name)));
    return entries;
}

bool tree_entry_is(const json_t *entry, const char *type)
{
    return text_equal(json_get_text(entry, "type"), type);
}

bool tree_has_content(const json_t *wanted, const json_t *seen)
{
    return tree_entry_is(seen, json_get_text(wanted, "type")) &&
           text_equal(json_get_text(wanted, "sha256"), json_get_text(seen, "sha256")) &&
           text_equal(json_get_text(wanted, "target"), json_get_text(seen, "target"));
}

static unsigned mode_of(const json_t *seen)
{
    unsigned mode = PLAIN_MODE;
    if (tree_entry_is(seen, "file"))
        mode_apply(json_get_text_or(seen, "mode", ""), false, &mode);
    return mode;
}

/* Whoever may read it may then run it. */
static unsigned make_executable(unsigned mode)
{
    return mode & OWNER_RUNS ? mode : mode | OWNER_RUNS | (mode & OTHERS_READ) >> 2;
}

unsigned tree_file_mode(const json_t *wanted, const json_t *seen, const char *file_mode)
{
    bool is_executable = json_get_flag(wanted, "executable");
    /* A set-id bit that the old owner has set must not come to mean the new owner. */
    unsigned mode = mode_of(seen) & ~SET_ID;
    mode = is_executable ? make_executable(mode) : mode & ~ANYONE_RUNS;
    if (file_mode)
        mode_apply(file_mode, false, &mode);
    return is_executable ? make_executable(mode) : mode;
}

bool tree_has_mode(const json_t *wanted, const json_t *seen, const char *file_mode)
{
    return !tree_entry_is(wanted, "file") ||
           tree_file_mode(wanted, seen, file_mode) == mode_of(seen);
}

struct phrase tree_owner_key(const json_t *seen)
{
    struct phrase ids;
    snprintf(ids.text, sizeof(ids.text), "%" PRId64 ":%" PRId64, json_get_int(seen, "uid", -1),
             json_get_int(seen, "gid", -1));
    return ids;
}

bool tree_entry_is_pinned(const json_t *seen)
{
    return json_get_flag(seen, "is_mount") || json_get_flag(seen, "holds_mount");
}
