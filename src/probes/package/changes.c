#include "probes/package/changes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/fs/saved_file.h"
#include "probes/fs/saved_paths.h"
#include "sys/file.h"

#define KIND "package"
#define WORK "work"

static char *path_in(const struct saved_step *step, json_t *entry, const char *name)
{
    return xasprintf("%s/%s/%s", step->folder, json_get_text_or(entry, "folder", ""), name);
}

/* Tools run in the root, where a relative path would lead elsewhere. */
static char *make_absolute(char *path)
{
    char *absolute = realpath(path, NULL);
    if (!absolute)
        return path;
    free(path);
    return absolute;
}

/* The copies of each run have a folder of their own, so that a failure can drop just those. */
static int make_folder(const struct saved_step *step, json_t *entry, struct error *err)
{
    json_put(entry, "folder", json_sprintf("packages-%zu", json_array_size(step->entries)));
    char *folder = path_in(step, entry, "");
    int rc = folder_make(folder, S_IRWXU, err);
    free(folder);
    return rc;
}

static void remove_in(const struct saved_step *step, json_t *entry, const char *name)
{
    char *path = path_in(step, entry, name);
    tree_remove(path);
    free(path);
}

static int secure_and_add(struct fix_context *context, json_t *entry, changes_securer *secure,
                          void *argument, struct error *err)
{
    struct saving *saving = &context->saving;
    size_t count = json_array_size(saving->step->entries);
    json_t *paths = json_object();
    int rc = make_folder(saving->step, entry, err) < 0
                 ? -1
                 : secure(context, entry, paths, argument, err);
    remove_in(saving->step, entry, WORK);
    json_put_int(entry, "files", (int64_t)json_object_size(paths));
    if (rc < 0 || saved_paths_add(saving, &context->host.root, paths, NULL, err) < 0 ||
        saving_add(saving, KIND, json_incref(entry), err) < 0) {
        saved_paths_drop(saving, count);
        remove_in(saving->step, entry, "");
        rc = -1;
    }
    json_decref(paths);
    return rc;
}

int changes_fall_short(struct fix_context *context, struct error *err)
{
    if (err->kind == ERROR_UNAVAILABLE)
        return -1; /* After the deadline the fix cannot go on, even without its copies. */
    bool untouched = context->saving.untouched;
    int rc = saving_fall_short(&context->saving, err);
    context->saving.untouched = untouched;
    return rc;
}

int changes_save(struct fix_context *context, const char *manager, changes_securer *secure,
                 void *argument, struct error *err)
{
    if (!saving_is_wanted(&context->saving))
        return 0;
    json_t *entry = json_pack("{ss s{}}", "manager", manager, "packages");
    int rc = secure_and_add(context, entry, secure, argument, err);
    json_decref(entry);
    return rc < 0 ? changes_fall_short(context, err) : 0;
}

void changes_add_path(const struct root *root, const char *path, json_t *paths)
{
    for (int follow = 0; follow <= 1; follow++) {
        char *place = root_resolve(root, path, follow);
        if (place)
            json_object_set_new(paths, place, json_true());
        free(place);
    }
}

char *changes_work_folder(const struct fix_context *context, json_t *entry, struct error *err)
{
    char *work = path_in(context->saving.step, entry, WORK);
    tree_remove(work);
    if (folder_make(work, S_IRWXU, err) == 0)
        return make_absolute(work);
    free(work);
    return NULL;
}

char *changes_find_download(const char *work, struct error *err)
{
    DIR *folder = opendir(work);
    char *path = NULL;
    for (struct dirent *item; folder && !path && (item = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            path = xasprintf("%s/%s", work, item->d_name);
    }
    if (folder)
        closedir(folder);
    if (!path)
        error_set(err, "nothing was downloaded");
    return path;
}

int changes_keep_copy(struct fix_context *context, json_t *entry, json_t *change, const char *path,
                      struct error *err)
{
    struct digest digest;
    if (file_digest(path, &digest, err) < 0)
        return -1;
    char *name = xasprintf("%s.%s", digest.hex, json_get_text(entry, "manager"));
    char *place = path_in(context->saving.step, entry, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC), rc = 0;
    if (fd < 0 || fd_close_after(fd, fsync(fd)) < 0 || rename(path, place) < 0 ||
        file_sync_parent(place) < 0)
        rc = error_from_errno(err, errno, "cannot write %s", place);
    json_put_text(change, "copy", name);
    json_put_text(change, "sha256", digest.hex);
    free(place);
    free(name);
    /* Its size was not known before, so only now can it be held against the limit. */
    return rc < 0 ? -1 : saving_claim_room(&context->saving, 0, err);
}

char *changes_copy_path(const struct fix_context *context, json_t *entry, json_t *change)
{
    return make_absolute(path_in(context->undoing, entry, json_get_text_or(change, "copy", "")));
}

static json_t *packages_of(json_t *entry)
{
    return text_equal(json_get_text(entry, "kind"), KIND) ? json_object_get(entry, "packages")
                                                          : NULL;
}

json_t *changes_of_step(const struct fix_context *context)
{
    json_t *changes = json_object(), *entry;
    size_t i;
    json_array_foreach(context->undoing->entries, i, entry)
        json_object_update_missing(changes, packages_of(entry));
    return changes;
}

static bool is_first_install(json_t *packages)
{
    const char *key;
    json_t *change;
    json_object_foreach(packages, key, change) {
        if (json_get_text(change, "before"))
            return false;
    }
    return json_object_size(packages) > 0;
}

bool changes_include_first_install(const struct fix_context *context)
{
    size_t i;
    json_t *entry;
    json_array_foreach(context->undoing->entries, i, entry) {
        if (is_first_install(packages_of(entry)))
            return true;
    }
    return false;
}

bool changes_follow_only_files(const struct fix_context *context, json_t *entry)
{
    json_t *entries = context->undoing->entries;
    size_t files = 0;
    while (text_equal(json_get_text(json_array_get(entries, files), "kind"), SAVED_FILE_KIND))
        files++;
    return json_array_get(entries, files) == entry &&
           (int64_t)files > json_get_int(entry, "files", 0);
}

/* Several fixes of the step may have changed one package, and each may have been cut short. */
static bool step_has_seen(const struct saved_step *step, const char *key, const char *version)
{
    size_t i;
    json_t *entry;
    json_array_foreach(step->entries, i, entry) {
        json_t *change = json_object_get(packages_of(entry), key);
        if (change && (text_equal(json_get_text(change, "before"), version) ||
                       text_equal(json_get_text(change, "after"), version)))
            return true;
    }
    return false;
}

static bool has_copy(const struct fix_context *context, json_t *entry, json_t *change)
{
    struct digest digest;
    struct error unreadable;
    char *path = changes_copy_path(context, entry, change);
    bool whole = file_digest(path, &digest, &unreadable) == 0 &&
                 text_equal(digest.hex, json_get_text(change, "sha256"));
    free(path);
    return whole;
}

int changes_check(const struct fix_context *context, json_t *entry, json_t *versions,
                  struct error *err)
{
    const char *key;
    json_t *change;
    json_object_foreach(packages_of(entry), key, change) {
        const char *version = json_get_text(versions, key);
        if (!step_has_seen(context->undoing, key, version))
            return error_as(
                err, ERROR_CONFLICT, "the package %s has been changed since: it is %s, not %s", key,
                version ? version : "absent", json_get_text_or(change, "after", "absent"));
        if (json_get_text(change, "before") && !has_copy(context, entry, change))
            return error_as(err, ERROR_CONFLICT,
                            "the saved copy of the package %s is missing or damaged", key);
    }
    return 0;
}

void changes_begin_undo(struct fix_context *context, json_t *entry)
{
    saved_paths_unseal(context->undoing, entry, (size_t)json_get_int(entry, "files", 0));
}

int changes_restore_files(const struct fix_context *context, json_t *entry, struct error *err)
{
    return saved_paths_restore(&context->host.root, context->undoing, entry,
                               (size_t)json_get_int(entry, "files", 0), err);
}
