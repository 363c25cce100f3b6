#include "probes/user/home.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/check.h"
#include "checks/validate.h"
#include "probes/fs/file_state.h"
#include "probes/fs/replace.h"

/* The stock is saved with the step. Paths of /etc/skel beyond these bounds stay after an undo. */
#define STOCK_PATHS_MAX 1024
#define STOCK_DEPTH_MAX 16

static void note_exposure(void *is_exposed, int folder, const char *name)
{
    (void)name;
    struct stat status;
    if (fstat(folder, &status) < 0 || (status.st_uid != 0 && status.st_uid != geteuid()) ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        *(bool *)is_exposed = true;
}

static char *locate_tidy(const struct root *root, const char *home, struct error *err)
{
    bool is_exposed = false;
    int found = root_walk(root, home, true, note_exposure, &is_exposed);
    if (found >= 0)
        close(found);
    char *located = is_exposed ? xstrdup(home) : root_resolve(root, home, true);
    if (!located) {
        error_from_errno(err, errno, "cannot find the home %.200s", home);
        return NULL;
    }
    const struct root direct = root_without_links(root);
    found = root_find(&direct, *located ? located : "/", true);
    if (found >= 0) {
        close(found);
    } else if (errno == ELOOP) {
        error_set(err,
                  "the way to the home %.200s has a symbolic link that is broken, or that others "
                  "than root can change",
                  home);
        xstrset(&located, NULL);
    }
    return located;
}

char *home_locate(const struct root *root, const char *home, struct error *err)
{
    if (path_check(home, err) < 0) {
        error_prefix(err, "the home");
        return NULL;
    }
    char *tidy = path_tidy(home), *located = locate_tidy(root, tidy, err);
    free(tidy);
    if (text_equal(located, ""))
        xstrset(&located, "/");
    return located;
}

char *home_first_missing(const struct root *root, const char *home)
{
    for (size_t end = 0; home[end];) {
        end += 1 + strcspn(home + end + 1, "/");
        char *folder = xstrndup(home, end);
        if (!root_has(root, folder))
            return folder;
        free(folder);
    }
    return NULL;
}

static void add_stock(const struct root *direct, const char *path, int depth, json_t *stock)
{
    struct error ignored;
    json_t *state = file_state_read(direct, path, true, &ignored), *name;
    bool descends = file_state_is(state, FILE_STATE_FOLDER) && depth < STOCK_DEPTH_MAX;
    json_t *names = descends ? root_list_folder(direct, path, STOCK_PATHS_MAX) : NULL;
    size_t i;
    json_array_foreach(names, i, name) {
        char *inner = xasprintf("%s/%s", path, json_string_value(name));
        if (json_array_size(stock) < STOCK_PATHS_MAX)
            add_stock(direct, inner, depth + 1, stock);
        free(inner);
    }
    if (state && text_is_utf8(path, strlen(path)))
        json_array_append_new(stock, json_pack("[sO]", path, json_object_get(state, "content")));
    json_decref(names);
    json_decref(state);
}

json_t *home_take_stock(const struct root *root, const char *folder)
{
    const struct root direct = root_without_links(root);
    json_t *stock = json_array();
    add_stock(&direct, folder, 0, stock);
    return stock;
}

int home_remove_stock(const struct root *root, json_t *stock, struct error *err)
{
    const struct root direct = root_without_links(root);
    size_t i;
    json_t *item;
    json_array_foreach(stock, i, item) {
        struct error ignored;
        const char *path = json_string_value(json_array_get(item, 0));
        json_t *now = path ? file_state_read(&direct, path, true, &ignored) : NULL;
        bool is_same = json_equal(json_object_get(now, "content"), json_array_get(item, 1));
        json_decref(now);
        if (is_same && replace_with_nothing(&direct, path) < 0 && errno != ENOTEMPTY &&
            errno != EEXIST && errno != EBUSY)
            return error_from_errno(err, errno, "cannot remove %.400s", path);
    }
    return 0;
}
