/* The controller's stored files: the store, the threads that read it for agents, and the hourly
 * collection, which fetches what the folder lacks and removes what neither the fleet nor its
 * history names any more. */
#ifndef CONTROLLER_STORAGE_STORED_FILES_H
#define CONTROLLER_STORAGE_STORED_FILES_H
#include "controller/storage/db_archive.h"
#include "core/core.h"
#include "sys/file_store.h"
#include "sys/pool.h"

/* Takes over the store. The core must be ready, and the archive must outlast the result. */
struct stored_files *stored_files_open(struct file_store *store, struct event_base *loop,
                                       const struct core *core, struct db_archive *archive,
                                       struct error *err);
void stored_files_close(struct stored_files *files); /* Finishes the readers' jobs. Accepts NULL. */

/* Both are borrowed until stored_files_close(). */
struct file_store *stored_files_store(const struct stored_files *files);
struct pool *stored_files_readers(const struct stored_files *files);
#endif
