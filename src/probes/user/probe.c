#include "probes/user/probe.h"

#include "probes/user/keys.h"

json_t *user_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->root;
    const char *name = json_get_text(input, "name");
    if (!name) {
        error_invalid(err, "the request names no user");
        return NULL;
    }
    if (accounts_require_tables(root, err) < 0)
        return NULL;
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    json_t *facts = json_pack("{sb}", "exists", user.name != NULL);
    if (!user.name)
        return facts;
    json_put_int(facts, "uid", user.id);
    json_put_int(facts, "gid", user.gid);
    json_put_text(facts, "home", user.home);
    json_put_text(facts, "shell", user.shell);
    json_put(facts, "ssh", user_keys_look(root, &user));
    json_put(facts, "groups", accounts_groups(root, name, user.gid));
    return facts;
}

void user_watch(json_t *input, struct watch_list *watches)
{
    struct error ignored;
    if (accounts_require_tables(watches->root, &ignored) < 0)
        return;
    const char *name = json_get_text_or(input, "name", "");
    struct account user = accounts_look_up(watches->root, ACCOUNT_USER, name, 0);
    if (user.name)
        user_keys_watch(watches, &user);
}
