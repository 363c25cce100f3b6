#include "probes/user/change.h"

#include "checks/validate.h"
#include "probes/user/tools.h"

static json_t *plan_change(const struct root *root, json_t *input)
{
    const char *name = json_get_text(input, "name"), *shell = json_get_text(input, "shell");
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    json_t *entry = json_pack("{ss sI s[]}", "name", name, "uid", (json_int_t)user.id, "joined");
    if (user.name && shell && !path_same(shell, user.shell)) {
        json_put_text(entry, "old_shell", user.shell);
        json_put_text(entry, "new_shell", shell);
    }
    json_t *present = accounts_groups(root, name, user.gid), *group;
    size_t i;
    json_array_foreach(json_object_get(input, "groups"), i, group) {
        if (!json_list_has(present, json_string_value(group)))
            json_array_append(json_object_get(entry, "joined"), group);
    }
    json_decref(present);
    return entry;
}

static int set_shell(struct fix_context *context, const char *name, const char *shell,
                     struct error *err)
{
    struct account user = accounts_look_up(&context->host.root, ACCOUNT_USER, name, 0);
    if (!shell || text_equal(shell, user.shell))
        return 0;
    json_t *command = account_tool(context, "usermod");
    tool_add_format(command, "--shell=%s", shell);
    return account_tool_run(context, command, name, err);
}

static int carry_out(struct fix_context *context, json_t *entry, struct error *err)
{
    struct saving *saving = &context->saving;
    const char *name = json_get_text(entry, "name"), *shell = json_get_text(entry, "new_shell");
    json_t *joined = json_object_get(entry, "joined");
    if (!shell && json_array_size(joined) == 0)
        return 0;
    if (saving_is_wanted(saving) && saving_add(saving, "user", json_incref(entry), err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    if (set_shell(context, name, shell, err) < 0)
        return -1;
    return account_set_memberships(context, name, joined, true, err);
}

int user_change(struct fix_context *context, json_t *input, struct error *err)
{
    json_t *entry = plan_change(&context->host.root, input);
    int rc = carry_out(context, entry, err);
    json_decref(entry);
    return rc;
}

/* A user whom the same step has created goes away, whatever has become of it. */
static bool is_moot(const struct fix_context *context, const char *name)
{
    return saved_step_find(context->undoing, "user", "created", name) != NULL;
}

int user_change_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *name = json_get_text_or(entry, "name", ""),
               *old = json_get_text(entry, "old_shell");
    struct account user = accounts_look_up(&context->host.root, ACCOUNT_USER, name, 0);
    if (is_moot(context, name))
        return 0;
    if (!user.name || user.id != json_get_int(entry, "uid", -1))
        return error_as(err, ERROR_CONFLICT, "the user %s has been %s since the fix", name,
                        user.name ? "replaced" : "removed");
    if (old && !text_equal(user.shell, old) &&
        !text_equal(user.shell, json_get_text(entry, "new_shell")))
        return error_as(err, ERROR_CONFLICT, "the user %s has another shell since the fix", name);
    return 0;
}

int user_change_undo(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *name = json_get_text_or(entry, "name", "");
    if (is_moot(context, name))
        return 0;
    if (account_set_memberships(context, name, json_object_get(entry, "joined"), false, err) < 0)
        return -1;
    return set_shell(context, name, json_get_text(entry, "old_shell"), err);
}
