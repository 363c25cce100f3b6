/* Reads the event log's archive (core/model/event_log.h) for the API, and has the core expire it.
 * It has a thread and a connection of its own, so that no reader holds up a commit. */
#ifndef CONTROLLER_STORAGE_EVENT_ARCHIVE_H
#define CONTROLLER_STORAGE_EVENT_ARCHIVE_H
#include <event2/event.h>

#include "controller/setup/data_folder.h"
#include "controller/setup/options.h"
#include "core/core.h"

struct event_archive *event_archive_new(const struct options *options,
                                        const struct data_folder *folder, struct event_base *loop,
                                        struct core *core, struct error *err);

/* Finishes what is under way. Accepts NULL. */
void event_archive_free(struct event_archive *archive);

struct pool *event_archive_pool(const struct event_archive *archive);

/* On that pool: fill an empty page with the first stored events of the range. */
int event_archive_read(struct event_archive *archive, const struct event_range *range,
                       struct event_page *page, struct error *err);
#endif
