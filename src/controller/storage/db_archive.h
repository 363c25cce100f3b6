/* The records that only the database has: the older events (core/model/event_log.h) and the history
 * of changes (core/record/history.h). The archive reads them, and has them deleted when their time
 * is up. It has a thread and a connection of its own, so that no reader holds up a commit. */
#ifndef CONTROLLER_STORAGE_DB_ARCHIVE_H
#define CONTROLLER_STORAGE_DB_ARCHIVE_H
#include <event2/event.h>

#include "controller/setup/data_folder.h"
#include "controller/setup/options.h"
#include "core/core.h"
#include "store/store.h"

struct db_archive *db_archive_new(const struct options *options, const struct data_folder *folder,
                                  struct event_base *loop, struct core *core, struct error *err);

/* Finishes what is under way. Accepts NULL. */
void db_archive_free(struct db_archive *archive);

struct pool *db_archive_pool(const struct db_archive *archive);

/* The rest block, and take turns on the one connection. Call them on that pool or another. */

/* As store_load_range(). */
int db_archive_load(struct db_archive *archive, const struct store_range *range,
                    store_visitor *visit, void *context, struct error *err);

/* Fill an empty page with the first stored events of the range. */
int db_archive_read_events(struct db_archive *archive, const struct event_range *range,
                           struct event_page *page, struct error *err);

/* As file_references_add(), for all of history. */
int db_archive_add_file_references(struct db_archive *archive, json_t *referenced,
                                   struct error *err);
#endif
