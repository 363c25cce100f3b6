#include "api/event_log/filter.h"

struct event_filter event_filter_of(const struct request *request)
{
    return (struct event_filter){.scope = scope_of(request),
                                 .type = json_get_text(request->query, "type"),
                                 .entity = json_get_text(request->query, "entity"),
                                 .user = json_get_text(request->query, "user")};
}

bool event_filter_allows(struct event_filter *filter, const struct fleet_event *event)
{
    return (!filter->type || text_equal(event->type, filter->type)) &&
           (!filter->entity || text_equal(event->entity, filter->entity)) &&
           (!filter->user || text_equal(event->user, filter->user)) &&
           scope_includes(&filter->scope, event->entity);
}

int event_read_seq(const char *what, const char *text, uint64_t *seq, struct error *err)
{
    int64_t number;
    if (text_to_count(text, 0, INT64_MAX, &number, err) < 0)
        return error_invalid(err, "%s must be the seq of an event, not \"%.40s\"", what, text);
    *seq = (uint64_t)number;
    return 0;
}
