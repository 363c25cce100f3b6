/* The event log as server-sent events. A stream holds only its place in the log, so it has no queue
 * to fill. A stream that falls behind the events that are kept is told of the gap. */
#ifndef API_EVENT_LOG_STREAM_H
#define API_EVENT_LOG_STREAM_H
#include "api/event_log/reader.h"

/* The set of open streams. The archive must outlast it, and its streams must end before it. */
struct event_streams *event_streams_new(const struct archive_source *archive);
void event_streams_free(struct event_streams *streams);

/* As a route's `stream` step. The stream ends with its request. */
int event_streams_open(struct event_streams *streams, struct request *request, struct error *err);

/* Wake the streams if the core has logged an event since the last call. */
void event_streams_notice(struct event_streams *streams, const struct core *core);

size_t event_streams_count(const struct event_streams *streams);
#endif
