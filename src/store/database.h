/* The SQLite file under the store: opening it, vetting it and migrating it. */
#ifndef STORE_DATABASE_H
#define STORE_DATABASE_H
#include <sqlite3.h>

#include "base/error.h"

/* A connection to an undamaged database of ours with the present schema. */
sqlite3 *database_open(const char *path, struct error *err);

int database_execute(sqlite3 *db, const char *sql, struct error *err);

/* Fail with the cause of the connection's last error. */
int database_error(sqlite3 *db, struct error *err);
#endif
