#include "core/plan/access.h"

#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"
#include "core/plan/guards.h"
#include "core/spec/starlingx.h"

#define ADMIN_NAME "admin"

static void describe_entry_change(struct change *change, const char *what, const char *name,
                                  const char *verb)
{
    char *type = xasprintf("%s-%s", what, verb), *entity = xasprintf("%s=%s", what, name);
    change_describe(change, type, entity, "%s %s %s", verb, what, name);
    free(entity);
    free(type);
}

int plan_user_create(const struct core *core, const char *name, const char *role,
                     const char *token_sha256, struct change *change, struct error *err)
{
    static const char *const roles[] = {"reader", "admin", NULL};
    if (name_check("user", name, err) < 0 ||
        entries_check_room(&core->fleet.users, "user", err) < 0)
        return -1;
    if (text_find(roles, role) < 0)
        return error_unknown_word(err, "role", role ? role : "", roles);
    if (index_find(&core->fleet.users, name))
        return error_as(err, ERROR_CONFLICT,
                        "the user %s already exists; to give it a new token, delete it first",
                        name);
    batch_put(&change->batch,
              json_pack("{ss ss so}", "role", role, "token_sha256", token_sha256, "created_at",
                        json_time(change->now.wall_ms)),
              "user/%s", name);
    describe_entry_change(change, "user", name, "created");
    return 0;
}

int plan_admin_reset(const struct core *core, const char *token_sha256, struct change *change,
                     struct error *err)
{
    const struct entry *admin = index_find(&core->fleet.users, ADMIN_NAME);
    if (!admin)
        return plan_user_create(core, ADMIN_NAME, "admin", token_sha256, change, err);

    json_t *body = json_deep_copy(admin->body);
    json_put_text(body, "role", "admin");
    json_put_text(body, "token_sha256", token_sha256);
    batch_put(&change->batch, body, "user/" ADMIN_NAME);
    change_describe(change, "user-token-reset", "user=" ADMIN_NAME,
                    "the user " ADMIN_NAME " was given a new token from the data folder");
    return 0;
}

static bool is_admin(const struct entry *user)
{
    return text_equal(json_get_text(user->body, "role"), "admin");
}

int plan_user_delete(const struct core *core, const char *name, struct change *change,
                     struct error *err)
{
    const struct entry *user = fleet_entry(&core->fleet.users, "user", name, err);
    if (!user)
        return -1;
    size_t other_admins = 0;
    INDEX_FOREACH(const struct entry, other, &core->fleet.users)
        other_admins += other != user && is_admin(other);
    if (is_admin(user) && other_admins == 0)
        return error_as(err, ERROR_CONFLICT, "%s is the last admin; create another one first",
                        name);
    batch_delete(&change->batch, "user/%s", name);
    describe_entry_change(change, "user", name, "deleted");
    return 0;
}

int plan_secret_set(const struct core *core, const char *name, const char *value,
                    struct change *change, struct error *err)
{
    const struct index *secrets = &core->fleet.secrets;
    if (name_check("secret", name, err) < 0 ||
        (!index_find(secrets, name) && entries_check_room(secrets, "secret", err) < 0))
        return -1;
    size_t length = value ? strlen(value) : 0;
    if (length == 0 || length > SECRET_BYTES_MAX || !text_is_utf8(value, length))
        return error_invalid(err, "a secret is UTF-8 text of 1 to %s",
                             count_of(SECRET_BYTES_MAX, "byte").text);
    batch_put(&change->batch,
              json_pack("{ss so}", "value", value, "updated_at", json_time(change->now.wall_ms)),
              "secret/%s", name);
    describe_entry_change(change, "secret", name, "set");
    return 0;
}

static int refuse_if_named(const struct fleet *fleet, const char *secret, struct error *err)
{
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (check_spec_names_secret(&check->spec, secret))
            return error_as(err, ERROR_CONFLICT,
                            "the check %s uses ${secrets.%s}; change or delete that check first",
                            check->name, secret);
    }
    return 0;
}

int plan_secret_delete(const struct core *core, const char *name, struct change *change,
                       struct error *err)
{
    if (!fleet_entry(&core->fleet.secrets, "secret", name, err))
        return -1;
    /* An issuer may be all that a subcloud's certificate chain verifies by. */
    INDEX_FOREACH(const struct subcloud, subcloud, &core->fleet.subclouds) {
        if (text_equal(starlingx_issuer(&subcloud->spec), name))
            return error_as(err, ERROR_CONFLICT,
                            "the secret %s is the issuer of the subcloud %s; give that another "
                            "issuer, or none, first",
                            name, subcloud->name);
    }
    if (refuse_if_named(&core->fleet, name, err) < 0)
        return -1;
    batch_delete(&change->batch, "secret/%s", name);
    describe_entry_change(change, "secret", name, "deleted");
    return 0;
}

static int check_entity(const char *entity, struct error *err)
{
    size_t plain = strspn(entity, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789._-=:");
    if (plain > 0 && plain <= 4 * NAME_LENGTH_MAX && !entity[plain] &&
        (strchr(entity, '=') || text_equal(entity, CONTROLLER_ENTITY)))
        return 0;
    return error_invalid(err, "\"%.100s\" is not an entity such as subcloud=berlin-1.host=node-1",
                         entity);
}

int plan_alarm_suppress(const struct core *core, const char *alarm, const char *entity,
                        bool suppress, struct change *change, struct error *err)
{
    const struct index *suppressions = &core->fleet.suppressions;
    const struct alarm_type *type = alarm_type_find(alarm, err);
    if (!type || (entity && check_entity(entity, err) < 0))
        return -1;
    char *name = entity ? xasprintf("%s:%s", type->id, entity) : xstrdup(type->id);
    int rc = 0;
    bool is_new = suppress && !index_find(suppressions, name);
    if (is_new && entries_check_room(suppressions, "suppression", err) < 0)
        rc = -1;
    else if (is_new)
        batch_put(&change->batch,
                  json_pack("{ss ss* so}", "id", type->id, "entity", entity, "created_at",
                            json_time(change->now.wall_ms)),
                  "suppression/%s", name);
    else if (!suppress && index_find(suppressions, name))
        batch_delete(&change->batch, "suppression/%s", name);
    else if (!suppress)
        rc = error_as(err, ERROR_NOT_FOUND, "%s is not suppressed%s%s", type->name,
                      entity ? " for " : " as a whole", entity ? entity : "");
    describe_entry_change(change, "alarm", name, suppress ? "suppressed" : "unsuppressed");
    free(name);
    return rc;
}
