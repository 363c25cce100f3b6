/* Users: who may use the API, and in which role. A token is shown once, when it is made. */
#include "api/frame/page.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "core/plan.h"

static json_t *view_user(const void *user, struct request *request)
{
    (void)request;
    return view_entry(user, "name", (const char *const[]){"role", "created_at", NULL});
}

static int list_users(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct page_source listing = {.index = &core_fleet(request->core)->users, .view = view_user};
    return page_list(request, &listing, out);
}

static int show_self(struct request *request, struct buf *out, struct error *err)
{
    const struct entry *user = index_find(&core_fleet(request->core)->users, request->user);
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
    struct digest hash = request_make_secret(request);
    return plan_user_create(core, json_get_text(request->body, "name"),
                            json_get_text(request->body, "role"), hash.hex, change, err);
}

static int show_new_user(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const char *name = json_get_text(request->body, "name");
    json_t *view = view_user(index_find(&core_fleet(request->core)->users, name), request);
    json_put_text(view, "token", request->secret);
    return answer_with(out, view);
}

static int delete_user(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    return plan_user_delete(core, request->names[0], change, err);
}

const struct route user_routes[] = {
    {"GET", "/api/v1/whoami", ROLE_READER, .is_urgent = true, .answer = show_self},
    {"GET", "/api/v1/users", ROLE_ADMIN, .paged = true, .answer = list_users},
    {"POST", "/api/v1/users", ROLE_ADMIN, .body = BODY_SMALL, .keys = user_keys,
     .plan = create_user, .answer = show_new_user, .status = 201},
    {"DELETE", "/api/v1/users/{user}", ROLE_ADMIN, .plan = delete_user, .answer = answer_deleted},
    {0},
};
