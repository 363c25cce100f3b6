#include "api/frame/reply_budget.h"

#define USER_BYTES_MAX ((size_t)16 << 20)
#define ALL_BYTES_MAX ((size_t)64 << 20)

/* A smaller reply is not counted. The limit on connections bounds those. */
#define LARGE_REPLY_BYTES ((size_t)128 << 10)

/* A list that has no pages can be larger than a budget. It counts as this much, so that one such
 * reply on a slow line does not shut its user out. */
#define CHARGE_BYTES_MAX ((size_t)4 << 20)

static struct request *request_of(struct list *link)
{
    return CONTAINER_OF(link, struct request, charge.link);
}

void reply_budget_charge(struct request *request)
{
    size_t bytes = request->slice.out.length;
    if (bytes < LARGE_REPLY_BYTES || !request->exchange)
        return;
    if (!list_is_linked(&request->charge.link))
        list_append(&request->api->large_replies, &request->charge.link);
    request->charge.bytes = bytes < CHARGE_BYTES_MAX ? bytes : CHARGE_BYTES_MAX;
}

bool reply_budget_release(struct request *request)
{
    bool was_counted = list_is_linked(&request->charge.link);
    list_remove(&request->charge.link);
    return was_counted;
}

/* The oldest reply in a budget that is used up, the common one or else the user's; or NULL. */
static const struct request *oldest_over_budget(const struct api *api, const char *user)
{
    const struct request *oldest_own = NULL;
    size_t all_bytes = 0, own_bytes = 0;
    LIST_EACH(link, &api->large_replies) {
        const struct request *each = request_of(link);
        all_bytes += each->charge.bytes;
        if (!text_equal(each->user, user))
            continue;
        own_bytes += each->charge.bytes;
        oldest_own = oldest_own ? oldest_own : each;
    }
    if (all_bytes >= ALL_BYTES_MAX)
        return request_of(api->large_replies.next);
    return own_bytes >= USER_BYTES_MAX ? oldest_own : NULL;
}

/* The oldest goes on, or else replies that are half made would wait for each other for ever. */
bool reply_budget_allows(const struct request *request)
{
    const struct request *oldest = oldest_over_budget(request->api, request->user);
    return !oldest || oldest == request;
}

void reply_budget_reclaim(struct api *api)
{
    LIST_EACH(link, &api->large_replies) {
        const struct request *each = request_of(link);
        if (oldest_over_budget(api, each->user))
            http_close_if_stalled(each->exchange);
    }
}
