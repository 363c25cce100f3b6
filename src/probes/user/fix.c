#include "probes/user/fix.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "checks/user.h"
#include "checks/validate.h"
#include "probes/user/change.h"
#include "probes/user/create.h"
#include "probes/user/delete.h"
#include "probes/user/keys.h"
#include "sys/file.h"

static int require_local(const struct root *root, enum account_type type, const char *name,
                         struct error *err)
{
    if (accounts_is_local(root, type, name))
        return 0;
    return error_set(err, "the %s %s comes from a directory service; change it there",
                     type == ACCOUNT_USER ? "user" : "group", name);
}

static int check_deletion(const struct root *root, const char *name, struct error *err)
{
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    if (!user.name)
        return 0;
    if (user.id == 0)
        return error_set(err, "the user %s has uid 0, and Muster deletes no such user", name);
    return require_local(root, ACCOUNT_USER, name, err);
}

/* A new user may be asked to be in the group of its own name, which comes with it. */
static int check_groups(const struct root *root, json_t *input, struct error *err)
{
    const char *name = json_get_text(input, "name");
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    json_t *present = user.name ? accounts_groups(root, name, user.gid) : json_pack("[s]", name);
    json_t *groups = json_object_get(input, "groups");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(groups); i++) {
        const char *group = json_string_value(json_array_get(groups, i));
        if (json_list_has(present, group))
            continue;
        rc = accounts_look_up(root, ACCOUNT_GROUP, group, 0).name
                 ? require_local(root, ACCOUNT_GROUP, group, err)
                 : error_set(err, "this host has no group \"%s\"; create it first", group);
    }
    json_decref(present);
    return rc;
}

/* useradd only warns of a bad shell, and the user could then not log in. */
static int check_shell(const struct root *root, json_t *input, struct error *err)
{
    const char *shell = json_get_text(input, "shell");
    struct account user = accounts_look_up(root, ACCOUNT_USER, json_get_text(input, "name"), 0);
    if (!shell || (user.name && path_same(shell, user.shell)))
        return 0;
    struct stat status;
    int found = root_find(root, shell, true);
    if (found < 0 || fd_close_after(found, fstat(found, &status)) < 0)
        return error_set(err, "this host has no shell %.200s; install it first", shell);
    if (!S_ISREG(status.st_mode) || !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return error_set(err, "the shell %.200s is not a program", shell);
    return 0;
}

/* Some accounts have root's home, as Red Hat's `operator` does. Their keys would replace root's. */
static int refuse_roots_keys(const struct root *root, json_t *input, struct error *err)
{
    const char *name = json_get_text(input, "name");
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    if (!json_object_get(input, "ssh_keys") || text_equal(name, "root"))
        return 0;
    char *home = xstrdup(user.name ? user.home : json_get_text(input, "home"));
    const char *roots_home = accounts_look_up(root, ACCOUNT_USER, "root", 0).home;
    bool is_shared = home && roots_home && path_same(home, roots_home);
    free(home);
    return is_shared
               ? error_set(err, "the user %s shares its home, and so its keys, with root", name)
               : 0;
}

static int check_creation(const struct root *root, json_t *input, struct error *err)
{
    int64_t uid = json_get_int(input, "uid", -1);
    const char *holder =
        uid < 0 ? NULL : accounts_look_up(root, ACCOUNT_USER, NULL, (id_t)uid).name;
    return holder ? error_set(err, "the uid %" PRId64 " belongs to %.64s", uid, holder) : 0;
}

/* Files all over the host go by a user's number and home, so no undo could take a change back. */
static int check_change(const struct root *root, json_t *input, const struct account *user,
                        struct error *err)
{
    const char *name = json_get_text(input, "name"), *home = json_get_text(input, "home");
    const char *shell = json_get_text(input, "shell");
    if (user->id != json_get_int(input, "uid", user->id))
        return error_set(err, "the user %s has uid %u, and Muster renumbers no user; use usermod",
                         name, user->id);
    if (home && !path_same(home, user->home))
        return error_set(err, "the user %s has the home %.200s, and Muster moves none; use usermod",
                         name, user->home);
    if (json_object_get(input, "ssh_keys") && user_keys_check_place(root, user, err) < 0)
        return -1;
    return shell && !path_same(shell, user->shell) ? require_local(root, ACCOUNT_USER, name, err)
                                                   : 0;
}

/* Find all that can be known to fail before anything is touched. */
static int check_request(const struct root *root, json_t *input, struct error *err)
{
    if (user_spec_check(input, err) < 0 || accounts_require_tables(root, err) < 0)
        return -1;
    const char *name = json_get_text(input, "name");
    if (json_get_flag(input, "absent"))
        return check_deletion(root, name, err);
    if (check_groups(root, input, err) < 0 || check_shell(root, input, err) < 0 ||
        refuse_roots_keys(root, input, err) < 0)
        return -1;
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    return user.name ? check_change(root, input, &user, err) : check_creation(root, input, err);
}

int user_fix(struct fix_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->host.root;
    if (check_request(root, input, err) < 0)
        return saving_fail_untouched(&context->saving);
    const char *name = json_get_text(input, "name");
    if (json_get_flag(input, "absent"))
        return user_delete(context, name, err);
    if (!accounts_look_up(root, ACCOUNT_USER, name, 0).name && user_create(context, input, err) < 0)
        return -1;
    if (user_change(context, input, err) < 0)
        return -1;

    json_t *keys = json_object_get(input, "ssh_keys");
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    if (!user.name)
        return error_set(err, "the host does not know the user %s, though it was added", name);
    return keys ? user_keys_write(context, &user, keys, err) : 0;
}

int user_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    if (accounts_require_tables(&context->host.root, err) < 0)
        return -1;
    if (json_object_get(entry, "created"))
        return user_create_undo_check(context, entry, err);
    if (json_object_get(entry, "deleted"))
        return user_delete_undo_check(context, entry, err);
    return user_change_undo_check(context, entry, err);
}

int user_undo_restore(struct fix_context *context, json_t *entry, struct error *err)
{
    if (json_object_get(entry, "created"))
        return user_create_undo(context, entry, err);
    if (json_object_get(entry, "deleted"))
        return user_delete_undo(context, entry, err);
    return user_change_undo(context, entry, err);
}
