/* The folder that holds all of a controller's state, and its lock. */
#ifndef CONTROLLER_DATA_FOLDER_H
#define CONTROLLER_DATA_FOLDER_H
#include <stdbool.h>

#include "base/error.h"

/* Every path is absolute. */
struct data_folder {
    char *path;
    char *database, *ca, *admin_token, *client_config, *socket, *files;
    int fd; /* Holds the lock. */
};

/* Lock the folder. One that no controller has used is set up if `may_create`, else refused. */
struct data_folder *data_folder_open(const char *path, bool may_create, struct error *err);
void data_folder_close(struct data_folder *folder); /* Accepts NULL. */

/* A non-blocking Unix socket that listens in the folder until that is closed. */
int data_folder_listen(const struct data_folder *folder, struct error *err);
#endif
