/* Uploads and downloads, which pass through memory a piece at a time and show their progress. */
#ifndef CLI_CLIENT_FILE_TRANSFER_H
#define CLI_CLIENT_FILE_TRANSFER_H
#include "cli/client/connection.h"

/* As api_connection_perform(), with the file at `path` as the body. */
json_t *file_transfer_send(struct api_connection *connection, const char *method, const char *route,
                           const char *path, int64_t timeout_ms, struct error *err);

/* POST to `route`, and write the body of a good reply to `fd`. It fails after `silence_ms` with no
 * data. The options that it sets leave the connection unfit for another request. */
int file_transfer_receive(struct api_connection *connection, const char *route, int fd,
                          int64_t silence_ms, struct error *err);
#endif
