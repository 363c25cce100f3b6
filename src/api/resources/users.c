/* Users, secrets and join tokens. A view names the keys that it shows, so that neither a secret
 * nor a hash can reach a reply by being added to a record. */
#include <stdlib.h>
#include <string.h>

#include "api/frame/page.h"
#include "base/digest.h"
#include "core/plan.h"

static json_t *view_entry(const struct entry *entry, const char *name_key, const char *const *keys)
{
    json_t *view = json_object();
    json_put_text(view, name_key, entry->name);
    for (; *keys; keys++)
        json_put(view, *keys, json_incref(json_object_get(entry->body, *keys)));
    return view;
}

/* Make the secret that the reply will show once, and return the hash that the core keeps. */
static struct digest make_secret(struct request *request)
{
    request->secret = api_token_new();
    return digest_of(request->secret, strlen(request->secret));
}

static json_t *view_user(const void *user, const struct request *request)
{
    (void)request;
    return view_entry(user, "name", (const char *const[]){"role", "created_at", NULL});
}

static int list_users(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct listing listing = {.index = &request->core->fleet.users, .view = view_user};
    return page_list(request, &listing, out);
}

static int show_self(struct request *request, struct buf *out, struct error *err)
{
    const struct entry *user = index_find(&request->core->fleet.users, request->user);
    if (!user)
        return error_as(err, ERROR_DENIED, "the user %s has been deleted", request->user);
    return answer_with(out, view_user(user, request));
}

static const struct field user_keys[] = {
    {.name = "name", .type = FIELD_TEXT, .flags = FIELD_REQUIRED},
    {.name = "role", .type = FIELD_TEXT, .flags = FIELD_REQUIRED},
    {0},
};

static int create_user(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    struct digest hash = make_secret(request);
    return plan_user_create(core, json_get_text(request->body, "name"),
                            json_get_text(request->body, "role"), hash.hex, change, err);
}

static int show_new_user(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const char *name = json_get_text(request->body, "name");
    json_t *view = view_user(index_find(&request->core->fleet.users, name), request);
    json_put_text(view, "token", request->secret);
    return answer_with(out, view);
}

static int delete_user(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    return plan_user_delete(core, request->names[0], change, err);
}

static json_t *view_secret(const void *secret, const struct request *request)
{
    (void)request;
    return view_entry(secret, "name", (const char *const[]){"updated_at", NULL});
}

static int list_secrets(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct listing listing = {.index = &request->core->fleet.secrets, .view = view_secret};
    return page_list(request, &listing, out);
}

/* Not FIELD_TEXT, whose errors may quote the value. */
static const struct field secret_keys[] = {
    {.name = "value", .type = FIELD_ANY, .flags = FIELD_REQUIRED},
    {0},
};

static int set_secret(struct request *request, const struct core *core, struct change *change,
                      struct error *err)
{
    const char *value = json_get_text(request->body, "value");
    if (!value) {
        error_invalid(err, "a secret's value is a string");
        return error_within(err, "value");
    }
    return plan_secret_set(core, request->names[0], value, change, err);
}

static int show_secret(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct entry *secret = index_find(&request->core->fleet.secrets, request->names[0]);
    return answer_with(out, view_secret(secret, request));
}

static int delete_secret(struct request *request, const struct core *core, struct change *change,
                         struct error *err)
{
    return plan_secret_delete(core, request->names[0], change, err);
}

static json_t *view_join_token(const void *token, const struct request *request)
{
    (void)request;
    static const char *const keys[] = {"subcloud",   "group",      "uses", "used",
                                       "created_at", "expires_at", NULL};
    return view_entry(token, "id", keys);
}

static int list_join_tokens(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct listing listing = {.index = &request->core->fleet.join_tokens, .view = view_join_token};
    return page_list(request, &listing, out);
}

static int create_join_token(struct request *request, const struct core *core,
                             struct change *change, struct error *err)
{
    struct digest hash = make_secret(request);
    request->names[0] = xstrndup(hash.hex, JOIN_TOKEN_ID_LENGTH);
    return plan_join_token_create(core, hash.hex, request->body, change, err);
}

static int show_new_join_token(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct api_config *config = &request->api->config;
    json_t *view =
        view_join_token(index_find(&request->core->fleet.join_tokens, request->names[0]), request);
    char *token = config->join_token_text(config->context, request->secret);
    json_put_text(view, "token", token);
    free(token);
    return answer_with(out, view);
}

static int revoke_join_token(struct request *request, const struct core *core,
                             struct change *change, struct error *err)
{
    return plan_join_token_revoke(core, request->names[0], change, err);
}

const struct route credential_routes[] = {
    {"GET", "/api/v1/whoami", ROLE_READER, .answer = show_self},
    {"GET", "/api/v1/users", ROLE_ADMIN, .paged = true, .answer = list_users},
    {"POST", "/api/v1/users", ROLE_ADMIN, .body = BODY_SMALL, .keys = user_keys,
     .plan = create_user, .answer = show_new_user, .status = 201},
    {"DELETE", "/api/v1/users/{user}", ROLE_ADMIN, .plan = delete_user, .answer = answer_deleted},

    {"GET", "/api/v1/secrets", ROLE_ADMIN, .paged = true, .answer = list_secrets},
    {"PUT", "/api/v1/secrets/{secret}", ROLE_ADMIN, .body = BODY_SMALL, .keys = secret_keys,
     .plan = set_secret, .answer = show_secret},
    {"DELETE", "/api/v1/secrets/{secret}", ROLE_ADMIN, .plan = delete_secret,
     .answer = answer_deleted},

    {"GET", "/api/v1/join-tokens", ROLE_ADMIN, .paged = true, .answer = list_join_tokens},
    {"POST", "/api/v1/join-tokens", ROLE_ADMIN, .body = BODY_SMALL, .plan = create_join_token,
     .answer = show_new_join_token, .status = 201},
    {"DELETE", "/api/v1/join-tokens/{id}", ROLE_ADMIN, .plan = revoke_join_token,
     .answer = answer_deleted},
    {0},
};
