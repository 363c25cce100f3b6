#include "api/frame/access.h"

#include "api/frame/answer.h"
#include "api/frame/listener.h"

enum role user_role(const struct entry *user)
{
    return text_equal(json_get_text(user->body, "role"), "admin") ? ROLE_ADMIN : ROLE_READER;
}

static bool lease_has_lapsed(const struct api *api)
{
    return !api->core_is_gone && core_has_lapsed(api->core);
}

int api_check_ready(const struct api *api, struct error *err)
{
    if (lease_has_lapsed(api))
        return error_as(
            err, ERROR_UNAVAILABLE,
            "this controller has lost its database, and shows and changes nothing until "
            "that is back; `muster alarm list` says more");
    if (!api->stopping && core_is_ready(api->core))
        return 0;
    return error_as(err, ERROR_UNAVAILABLE, "the controller is %s; try again shortly",
                    api->stopping ? "stopping" : "starting");
}

int api_check_open(const struct api *api, const struct route *route, struct error *err)
{
    bool exempt = route->role == ROLE_ANYONE || (route->outlasts_lease && lease_has_lapsed(api));
    return exempt ? 0 : api_check_ready(api, err);
}

bool api_authorize(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry **user)
{
    *user = NULL;
    if (route->role == ROLE_ANYONE)
        return true;
    struct error err;
    if (api_check_open(api, route, &err) < 0) {
        api_reply_error(exchange, &err);
        return false;
    }
    const struct api_listener *listener = http_context(exchange);
    *user = listener->router->authenticate(core_fleet(api->core), exchange);
    if (*user && user_role(*user) > route->role) {
        http_refuse(exchange, 403, "%s is a reader, and this needs an admin's token",
                    (*user)->name);
        return false;
    }
    return *user != NULL;
}
