#include "probes/user/create.h"

#include <inttypes.h>
#include <stdlib.h>

#include "probes/frame/execute.h"
#include "probes/user/home.h"
#include "probes/user/tools.h"

/* As with useradd, a system user has a home only if the check gives a reason for one. */
static bool wants_home(json_t *input)
{
    return !json_get_flag(input, "system") || json_object_get(input, "home") ||
           json_object_get(input, "ssh_keys");
}

static json_t *useradd_command(struct fix_context *context, json_t *input, json_t *entry,
                               bool makes_home)
{
    const char *name = json_get_text(input, "name"), *shell = json_get_text(input, "shell");
    json_t *command = account_tool(context, "useradd");
    tool_add_format(command, "--home-dir=%s", json_get_text(entry, "home"));
    TOOL_ADD(command, makes_home ? "--create-home" : "--no-create-home");
    /* No password matches this. useradd's own "!" would have sshd refuse keys too, without PAM. */
    TOOL_ADD(command, "--password=*");
    if (json_get_flag(input, "system"))
        TOOL_ADD(command, "--system");
    if (json_object_get(input, "uid"))
        tool_add_format(command, "--uid=%" PRId64, json_get_int(input, "uid", 0));
    if (shell)
        tool_add_format(command, "--shell=%s", shell);
    /* useradd would fail to make the user's own group a second time. */
    if (json_object_get(entry, "namesake_gid"))
        tool_add_format(command, "--gid=%s", name);
    else if (json_list_has(json_object_get(input, "groups"), name))
        TOOL_ADD(command, "--user-group");
    return command;
}

/* Even a useradd that fails may have made the account, or a part of the home. */
static int note_outcome(struct fix_context *context, json_t *entry, const char *new_folder, int rc)
{
    const struct root *root = &context->host.root;
    struct account user = accounts_look_up(root, ACCOUNT_USER, json_get_text(entry, "name"), 0);
    bool has_folder = new_folder && root_has(root, new_folder);
    if (rc < 0 && !user.name && !has_folder)
        return saving_fail_untouched(&context->saving);
    if (!saving_is_wanted(&context->saving))
        return rc;
    if (user.name) {
        json_put_int(entry, "uid", user.id);
        json_put_int(entry, "gid", user.gid);
    }
    if (has_folder)
        json_put(entry, "stock", home_take_stock(root, new_folder));
    struct error ignored; /* The entry as it stands still undoes the account. */
    saved_step_write(context->saving.step, &ignored);
    return rc;
}

static int add_user(struct fix_context *context, json_t *input, const char *home,
                    const char *new_folder, struct error *err)
{
    struct saving *saving = &context->saving;
    const char *name = json_get_text(input, "name");
    json_t *entry = json_pack("{ss ss so}", "name", name, "created", name, "home", json_text(home));
    account_note_namesake(&context->host.root, entry);
    int rc = -1;
    if (!saving_is_wanted(saving) || saving_add(saving, "user", json_incref(entry), err) == 0 ||
        saving_fall_short(saving, err) == 0) {
        json_t *command = useradd_command(context, input, entry, new_folder != NULL);
        rc =
            note_outcome(context, entry, new_folder, account_tool_run(context, command, name, err));
    }
    json_decref(entry);
    return rc;
}

int user_create(struct fix_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->host.root;
    char *home = json_get_text(input, "home")
                     ? xstrdup(json_get_text(input, "home"))
                     : account_default_home(context, json_get_text(input, "name"), err);
    char *located = home ? home_locate(root, home, err) : NULL;
    char *new_folder = located && wants_home(input) ? home_first_missing(root, located) : NULL;
    int rc = located ? add_user(context, input, home, new_folder, err)
                     : saving_fail_untouched(&context->saving);
    free(new_folder);
    free(located);
    free(home);
    return rc;
}

int user_create_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *name = json_get_text_or(entry, "name", "");
    struct account user = accounts_look_up(&context->host.root, ACCOUNT_USER, name, 0);
    if (!user.name || (user.id == json_get_int(entry, "uid", user.id) &&
                       text_equal(user.home, json_get_text(entry, "home"))))
        return 0;
    return error_as(err, ERROR_CONFLICT, "the user %s has another uid or home since the fix", name);
}

/* userdel leaves the user's own group on some hosts, and on all if others have joined it. */
static int remove_own_group(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *name = json_get_text_or(entry, "name", "");
    struct account group = accounts_look_up(&context->host.root, ACCOUNT_GROUP, name, 0);
    if (!group.name || group.id != json_get_int(entry, "gid", -1) || group.has_members)
        return 0;
    /* It refuses if that is another user's login group by now, and the group then stays. */
    if (account_tool_run(context, account_tool(context, "groupdel"), name, err) < 0)
        fix_add_output(context, err->text);
    return 0;
}

int user_create_undo(struct fix_context *context, json_t *entry, struct error *err)
{
    const struct root *root = &context->host.root;
    const char *name = json_get_text_or(entry, "name", "");
    if (accounts_is_local(root, ACCOUNT_USER, name) &&
        account_tool_run(context, account_tool(context, "userdel"), name, err) < 0)
        return -1;
    int rc = json_object_get(entry, "namesake_gid") ? account_restore_namesake(context, entry, err)
                                                    : remove_own_group(context, entry, err);
    return rc < 0 ? -1 : home_remove_stock(root, json_object_get(entry, "stock"), err);
}
