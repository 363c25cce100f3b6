/* Serves the dashboard's files, which are built into the program. They hold no data, so they need
 * no token. */
#ifndef API_RESOURCES_DASHBOARD_H
#define API_RESOURCES_DASHBOARD_H
#include "http/server.h"

struct asset {
    const char *path;
    const unsigned char *bytes;
    size_t length;
};
extern const struct asset dashboard_assets[]; /* Built from web/; ends with a row of zeros. */

/* Reply if the request is for one of the dashboard's files. Returns whether it was. */
bool dashboard_serve(struct http_exchange *exchange);
#endif
