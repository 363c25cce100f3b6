/* Which events a request asks for. The list of events and their stream take the same parameters. */
#ifndef API_EVENT_LOG_FILTER_H
#define API_EVENT_LOG_FILTER_H
#include "api/frame/scope.h"

/* A filter borrows from the request, and is good until the fleet changes. */
struct event_filter {
    struct scope scope;
    const char *type, *entity, *user;
};

struct event_filter event_filter_of(const struct request *request);
bool event_filter_allows(struct event_filter *filter, const struct fleet_event *event);

/* Read a sequence number that the client gave as `what`. */
int event_read_seq(const char *what, const char *text, uint64_t *seq, struct error *err);

#endif
