/* A controller's data folder and its lock. With SQLite it contains all of the state. */
#ifndef CONTROLLER_SETUP_DATA_FOLDER_H
#define CONTROLLER_SETUP_DATA_FOLDER_H
#include <stdbool.h>

#include "base/error.h"
#include "pure/lease.h"

/* Every path is absolute. */
struct data_folder {
    char *path;
    char *database, *key_file, *ca, *admin_token, *client_config, *socket, *files;
    int fd; /* Holds the lock. */

    /* The controller's name in the lease. Only processes that lock this very folder on this boot
     * have it, so one of them that is running proves that the others are not. */
    char name[LEASE_NAME_LENGTH + 1];
};

/* Lock the folder, which is made if `may_create`. */
struct data_folder *data_folder_open(const char *path, bool may_create, struct error *err);
void data_folder_close(struct data_folder *folder); /* Accepts NULL. */

/* Fail unless the folder has an SQLite database, or `may_create` and it has never had a CA. */
int data_folder_check_database(const struct data_folder *folder, bool may_create,
                               struct error *err);

/* Fail if the folder has had a CA, which agents may trust: an empty database is then a mistake. */
int data_folder_check_unused(const struct data_folder *folder, struct error *err);

/* A non-blocking Unix socket that listens in the folder. Closing the folder removes its name. */
int data_folder_listen(const struct data_folder *folder, struct error *err);
#endif
