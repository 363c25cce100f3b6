/* What the resources keep from one request to the next. A route finds it at
 * request->api->resources. api.c makes and frees all of it. */
#ifndef API_RESOURCES_RESOURCES_H
#define API_RESOURCES_RESOURCES_H
#include "api/resources/config.h"

struct resources {
    struct api_config config;
    struct archive_source archive;
    struct history_source history;
    struct event_streams *streams;
    struct sign_in *sign_in;
    struct patch_store *patch_store;
    json_t *archive_totals; /* For events.c: how many archived events match a filter. Or NULL. */
    size_t host_diffs;      /* For diffs.c: how many are under way. */
    bool backing_up;        /* For backup.c, which allows one backup at a time. */
};
#endif
