/* Keeps stored files in the database that controllers share. The data folder then has only
 * copies. */
#ifndef CONTROLLER_STORAGE_SHARED_FILES_H
#define CONTROLLER_STORAGE_SHARED_FILES_H
#include "store/store.h"
#include "sys/file_store.h"

/* Takes over the stores. There are two so that a long upload delays no download. */
struct file_origin *shared_files_new(struct store *for_writing, struct store *for_reading);
#endif
