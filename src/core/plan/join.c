#include "core/plan/join.h"

#include <stdlib.h>

#include "core/model/host_spelling.h"
#include "core/model/state.h"
#include "core/plan/guards.h"
#include "core/plan/subcloud.h"

#define TOKEN_KEY "join-token/%s"

/* An expired token stays this long, so that whoever tries it is told what is wrong. */
#define EXPIRED_KEPT_MS (30 * DAY_MS)

#define TOKENS_SWEPT_MAX 100 /* For each new token, or making many would cost their square. */

static const struct field token_fields[] = {
    {.name = "subcloud", .type = FIELD_TEXT},
    {.name = "group", .type = FIELD_TEXT},
    {.name = "uses", .type = FIELD_COUNT, .min = 1, .max = 10000000},
    {.name = "ttl", .type = FIELD_DURATION, .min = 1, .max = 3660 * DAY_MS},
    {0},
};

static int64_t expires_wall_ms(const struct entry *token)
{
    struct error ignored;
    int64_t wall_ms = 0;
    time_parse(json_get_text_or(token->body, "expires_at", ""), &wall_ms, &ignored);
    return wall_ms;
}

static bool is_spent(const struct entry *token)
{
    return json_get_int(token->body, "used", 0) >= json_get_int(token->body, "uses", 0);
}

/* Make room by forgetting dead tokens: any when the table is full, and else the old ones among
 * those that follow the new token. Ids are random, so each has its turn. */
static int forget_dead_tokens(const struct core *core, const char *new_sha256,
                              struct change *change, struct error *err)
{
    const struct index *tokens = &core->fleet.join_tokens;
    bool full = tokens->count >= ENTRIES_MAX;
    size_t first = index_after(tokens, new_sha256);
    for (size_t i = 0; i < tokens->count && (full || i < TOKENS_SWEPT_MAX); i++) {
        const struct entry *token = index_at(tokens, (first + i) % tokens->count);
        int64_t expired_for_ms = core_expiry_wall_ms(core) - expires_wall_ms(token);
        if (expired_for_ms > EXPIRED_KEPT_MS || (full && (expired_for_ms > 0 || is_spent(token))))
            batch_delete(&change->batch, TOKEN_KEY, token->name);
    }
    return change->batch.count > 0 ? 0 : entries_check_room(tokens, "join token", err);
}

static int check_scope(const struct fleet *fleet, json_t *token, struct error *err)
{
    const char *subcloud = json_get_text(token, "subcloud"), *group = json_get_text(token, "group");
    if (!subcloud == !group)
        return error_invalid(err, "a join token is for either one subcloud or one group");
    if (group)
        return fleet_group(fleet, group, err) ? 0 : -1;
    if (name_check("subcloud", subcloud, err) < 0)
        return -1;
    return subcloud_check_room(index_find(&fleet->subclouds, subcloud), 0, err);
}

static void describe_token(struct change *change, const char *type, const char *verb,
                           const char *id, json_t *token)
{
    const char *scope = json_object_get(token, "group") ? "group" : "subcloud";
    char *entity = xasprintf("join-token=%s", id);
    change_describe(change, type, entity, "%s the join token %s for %s %s", verb, id, scope,
                    json_get_text(token, scope));
    free(entity);
}

int plan_join_token_create(const struct core *core, const char *secret_sha256, json_t *written,
                           struct change *change, struct error *err)
{
    json_t *token = schema_read(written, token_fields, NULL, err);
    if (!token || wall_clock_check(core, "no host can join", err) < 0 ||
        check_scope(&core->fleet, token, err) < 0 ||
        forget_dead_tokens(core, secret_sha256, change, err) < 0) {
        json_decref(token);
        return -1;
    }
    int64_t ttl_ms = json_get_duration_ms(token, "ttl", DAY_MS);
    json_object_del(token, "ttl");
    json_put_text(token, "secret_sha256", secret_sha256);
    json_put_int(token, "uses", json_get_int(token, "uses", 1));
    json_put_int(token, "used", 0);
    json_put(token, "created_at", json_time(change->now.wall_ms));
    json_put(token, "expires_at", json_time(change->now.wall_ms + ttl_ms));

    char *id = xstrndup(secret_sha256, JOIN_TOKEN_ID_LENGTH);
    describe_token(change, "join-token-created", "created", id, token);
    batch_put(&change->batch, token, TOKEN_KEY, id);
    free(id);
    return 0;
}

int plan_join_token_revoke(const struct core *core, const char *id, struct change *change,
                           struct error *err)
{
    const struct entry *token = fleet_entry(&core->fleet.join_tokens, "join token", id, err);
    if (!token)
        return -1;
    batch_delete(&change->batch, TOKEN_KEY, id);
    describe_token(change, "join-token-revoked", "revoked", id, token->body);
    return 0;
}

#define NEW_TOKEN_HINT "; make a new one with `muster join-token create`"

static const struct entry *find_token(const struct fleet *fleet, const char *secret_sha256,
                                      struct error *err)
{
    char *id = xstrndup(secret_sha256, JOIN_TOKEN_ID_LENGTH);
    const struct entry *token = index_find(&fleet->join_tokens, id);
    free(id);
    if (token && text_equal(json_get_text(token->body, "secret_sha256"), secret_sha256))
        return token;
    error_as(err, ERROR_DENIED,
             "the join token is unknown: it is wrong or was revoked" NEW_TOKEN_HINT);
    return NULL;
}

static const char *subcloud_to_join(const struct entry *token, const struct join *join,
                                    struct error *err)
{
    const char *fixed = json_get_text(token->body, "subcloud");
    if (fixed && join->subcloud && !text_equal(fixed, join->subcloud))
        error_as(err, ERROR_DENIED, "the join token is for the subcloud %s, not %s", fixed,
                 join->subcloud);
    else if (!fixed && !join->subcloud)
        error_invalid(err, "the join token is for a group, so name a subcloud with --subcloud");
    else if (fixed || name_check("subcloud", join->subcloud, err) == 0)
        return fixed ? fixed : join->subcloud;
    return NULL;
}

static int check_usable(const struct entry *token, int64_t wall_ms, struct error *err)
{
    if (is_spent(token))
        return error_as(err, ERROR_DENIED,
                        "the join token is spent: it was already used for %s" NEW_TOKEN_HINT,
                        count_of((uint64_t)json_get_int(token->body, "uses", 0), "join").text);
    if (wall_ms >= expires_wall_ms(token))
        return error_as(err, ERROR_DENIED, "the join token expired at %s" NEW_TOKEN_HINT,
                        json_get_text(token->body, "expires_at"));
    return 0;
}

/* A group token must not open a way into subclouds that others have set up. */
static int plan_subcloud(const struct core *core, const struct entry *token, const char *name,
                         struct change *change, struct error *err)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    const char *group = json_get_text(token->body, "group");
    if (subcloud && group && !text_equal(subcloud->origin_token, token->name))
        return error_as(err, ERROR_DENIED,
                        "the subcloud %s already exists, and a group's token joins only those that "
                        "it created; use `muster join-token create --subcloud %s`",
                        name, name);
    if (subcloud)
        return 0;
    json_t *written = json_pack("{ss*}", "group", text_equal(group, DEFAULT_GROUP) ? NULL : group);
    int rc = plan_subcloud_add(core, name, written, change, err);
    json_decref(written);
    if (rc == 0 && group)
        batch_put(&change->batch, json_pack("{ss}", "token", token->name), SUBCLOUD_KEY "/origin",
                  name);
    return rc;
}

static int register_host(const struct core *core, const struct entry *token, const char *name,
                         const struct join *join, struct change *change, struct error *err)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, name);
    struct host *host;
    if (host_spelling_find(subcloud, join->host, &host, err) < 0)
        return -1;
    if (host && host->spec.key && text_equal(host->spec.key, join->key))
        return 0;
    if (wall_clock_check(core, "no host can join", err) < 0 ||
        check_usable(token, change->now.wall_ms, err) < 0 ||
        plan_subcloud(core, token, name, change, err) < 0 ||
        subcloud_check_room(subcloud, !host, err) < 0)
        return -1;
    if (host && host->spec.key)
        return error_as(err, ERROR_CONFLICT,
                        "the host %s/%s has already joined; choose another --name, or if this "
                        "machine replaces it, run `muster host delete %s/%s` first, and then "
                        "give the host its labels again",
                        name, host->name, name, host->name);

    json_t *record = host ? json_copy(host->spec.json) : json_object();
    const char *host_name = host ? host->name : join->host;
    if (host_spelling_note(record, host_name, join->host, err) < 0) {
        json_decref(record);
        return -1;
    }
    json_put_text(record, "key", join->key);
    json_put(record, "joined_at", json_time(change->now.wall_ms));
    batch_put(&change->batch, record, HOST_KEY, name, host_name);

    json_t *spent = json_copy(token->body);
    json_put_int(spent, "used", json_get_int(spent, "used", 0) + 1);
    batch_put(&change->batch, spent, TOKEN_KEY, token->name);

    char *entity = entity_named(name, host_name);
    change_describe(change, "host-joined", entity, "%s/%s joined with the token %s", name,
                    host_name, token->name);
    free(entity);
    return 0;
}

int plan_join(const struct core *core, const struct join *join, struct change *change,
              char **subcloud, struct error *err)
{
    const struct entry *token = find_token(&core->fleet, join->secret_sha256, err);
    const char *name = token ? subcloud_to_join(token, join, err) : NULL;
    if (!name || host_name_check(join->host, err) < 0 ||
        register_host(core, token, name, join, change, err) < 0)
        return -1;
    *subcloud = xstrdup(name);
    return 0;
}
