/* Giving the controller the files that it lacks. */
#ifndef CLI_CLIENT_UPLOAD_H
#define CLI_CLIENT_UPLOAD_H
#include "cli/client/client.h"

/* `files` has the SHA-256 of each by its local path. Equal files are sent once. */
int upload_missing(struct client *client, json_t *files, struct error *err);

/* Those of `files` that the controller lacks, as a new {SHA-256: local path}; or NULL. */
json_t *upload_find_missing(struct client *client, json_t *files, struct error *err);
#endif
