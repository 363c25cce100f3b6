/* Goes through the events in order of seq: those in the journal, and those in its archive, which
 * are fetched from the database a page at a time. The journal may change between any two calls. */
#ifndef API_EVENT_LOG_READER_H
#define API_EVENT_LOG_READER_H
#include "api/frame/request.h"

enum event_reading {
    READING_EVENT,
    READING_END,   /* A reader that goes forwards finds more once there are more. */
    READING_WAITS, /* For the database; `wake` will be called. */
    READING_FAILED,
};

/* The range is copied, and the request must outlast the reader. */
struct event_reader *event_reader_new(struct request *request, const struct event_range *range,
                                      void (*wake)(struct request *request));
void event_reader_free(struct event_reader *reader); /* Accepts NULL. */

/* *event is good until the next call, or until the core next runs. */
enum event_reading event_reader_next(struct event_reader *reader, const struct happening **event,
                                     struct error *err);

/* After READING_EVENT: go on with the event that follows `seq`, in the reader's order. */
void event_reader_seek(struct event_reader *reader, uint64_t seq);
#endif
