/* The origin of stored files where controllers share a database: that database. */
#ifndef CONTROLLER_STORAGE_SHARED_FILES_H
#define CONTROLLER_STORAGE_SHARED_FILES_H
#include "store/store.h"
#include "sys/file_store.h"

/* Takes over the stores. With two, a long upload holds up no download. */
struct file_origin *shared_files_new(struct store *for_writing, struct store *for_reading);
#endif
