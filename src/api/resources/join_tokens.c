/* Join tokens, with which agents join the fleet. A token is shown once, when it is made. */
#include <stdlib.h>

#include "api/frame/page.h"
#include "api/frame/view.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"
#include "core/plan.h"

static json_t *view_join_token(const void *token, struct request *request)
{
    (void)request;
    static const char *const keys[] = {"subcloud",   "group",      "uses", "used",
                                       "created_at", "expires_at", NULL};
    return view_entry(token, "id", keys);
}

static int list_join_tokens(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct page_source listing = {.index = &core_fleet(request->core)->join_tokens,
                                  .view = view_join_token};
    return page_list(request, &listing, out);
}

static int create_join_token(struct request *request, const struct core *core,
                             struct change *change, struct error *err)
{
    struct digest hash = request_make_secret(request);
    request->names[0] = xstrndup(hash.hex, JOIN_TOKEN_ID_LENGTH);
    return plan_join_token_create(core, hash.hex, request->body, change, err);
}

static int show_new_join_token(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct api_config *config = &request->api->resources->config;
    json_t *view = view_join_token(
        index_find(&core_fleet(request->core)->join_tokens, request->names[0]), request);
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

const struct route join_token_routes[] = {
    {"GET", "/api/v1/join-tokens", ROLE_ADMIN, .paged = true, .answer = list_join_tokens},
    {"POST", "/api/v1/join-tokens", ROLE_ADMIN, .body = BODY_SMALL, .plan = create_join_token,
     .answer = show_new_join_token, .status = 201},
    {"DELETE", "/api/v1/join-tokens/{id}", ROLE_ADMIN, .plan = revoke_join_token,
     .answer = answer_deleted},
    {0},
};
