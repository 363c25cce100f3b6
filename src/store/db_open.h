/* Opens a database: chooses its driver, checks that it is fit for use, and migrates its schema. */
#ifndef STORE_DB_OPEN_H
#define STORE_DB_OPEN_H
#include "store/db.h"

/* Open or create the database and migrate it. One that is damaged, another program's or from a
 * later release is refused by name and left untouched. ERROR_UNAVAILABLE means that the server
 * cannot be reached. End with db_close(). */
struct db *db_open(const struct db_config *config, struct error *err);
#endif
