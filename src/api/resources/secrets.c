/* Secrets, which can be set, listed and deleted. No route shows a value. */
#include "api/frame/page.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "core/plan.h"

static json_t *view_secret(const void *secret, struct request *request)
{
    (void)request;
    return view_entry(secret, "name", (const char *const[]){"updated_at", NULL});
}

static int list_secrets(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct page_source listing = {.index = &core_fleet(request->core)->secrets,
                                  .view = view_secret};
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
    const struct entry *secret = index_find(&core_fleet(request->core)->secrets, request->names[0]);
    return answer_with(out, view_secret(secret, request));
}

static int delete_secret(struct request *request, const struct core *core, struct change *change,
                         struct error *err)
{
    return plan_secret_delete(core, request->names[0], change, err);
}

const struct route secret_routes[] = {
    {"GET", "/api/v1/secrets", ROLE_ADMIN, .paged = true, .answer = list_secrets},
    {"PUT", "/api/v1/secrets/{secret}", ROLE_ADMIN, .body = BODY_SMALL, .keys = secret_keys,
     .plan = set_secret, .answer = show_secret},
    {"DELETE", "/api/v1/secrets/{secret}", ROLE_ADMIN, .plan = delete_secret,
     .answer = answer_deleted},
    {0},
};
