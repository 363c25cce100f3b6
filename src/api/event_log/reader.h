/* Goes through the events in order of seq: those in memory, and those in the archive, which
 * are fetched from the database a page at a time. The log may change between any two calls. */
#ifndef API_EVENT_LOG_READER_H
#define API_EVENT_LOG_READER_H
#include "core/core.h"

struct pool;
struct request;

/* Called on the archive's pool: read the first archived events of a range from the database. */
typedef int archive_read_page(void *context, const struct event_range *range,
                              struct event_page *page, struct error *err);

/* The older events, which only the database has. */
struct archive_source {
    struct pool *pool;
    archive_read_page *read;
    void *context;
};

enum event_reading {
    READING_EVENT,
    READING_END,   /* A reader that goes forwards finds more once there are more. */
    READING_WAITS, /* It waits for the database; `wake` will be called. */
    READING_FAILED,
};

/* The range is copied, and the request and the archive must outlast the reader. */
struct event_reader *event_reader_new(struct request *request, const struct archive_source *archive,
                                      const struct event_range *range,
                                      void (*wake)(struct request *request));
void event_reader_free(struct event_reader *reader); /* Accepts NULL. */

/* *event is good until the next call, or until the core next runs. */
enum event_reading event_reader_next(struct event_reader *reader, const struct fleet_event **event,
                                     struct error *err);

/* After READING_EVENT: go on with the event that follows `seq`, in the reader's order. */
void event_reader_seek(struct event_reader *reader, uint64_t seq);
#endif
