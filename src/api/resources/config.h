/* What the controller gives the API: its loop, core, threads and files, and callbacks for the
 * things that only the controller knows. */
#ifndef API_RESOURCES_CONFIG_H
#define API_RESOURCES_CONFIG_H
#include <event2/event.h>

#include "api/event_log/reader.h"
#include "api/history/reader.h"
#include "api/resources/content_order.h"
#include "api/resources/stats.h"
#include "core/core.h"

struct backup_writer;
struct file_store;
struct patch_keys;
struct pool;

/* The API borrows all of this for as long as it lives. */
struct api_config {
    struct event_base *loop;
    struct core *core;
    struct pool *pool;         /* For large documents and uploads. */
    struct pool *patch_pool;   /* For patch files; it has one thread. */
    struct pool *archive_pool; /* For archived events and history; it has one thread. */
    struct file_store *files;
    const struct patch_keys *patch_keys;
    const struct controller_stats *stats;
    const char *service_ca; /* The service CA's certificate, in PEM. */
    size_t connections_max; /* For each listening socket. */

    /* The join token, to be freed, that carries `secret` with this controller's addresses and CA.
     */
    char *(*join_token_text)(void *context, const char *secret);

    /* The state of the root CA, and the change that starts its rotation. */
    json_t *(*ca_describe)(void *context);
    int (*ca_plan_rotation)(void *context, bool compromised, struct change *change,
                            struct error *err);

    /* Ask an agent for the content of files; and take back an order that has had no answer. */
    int (*content_ask)(void *context, struct content_order *order, struct error *err);
    void (*content_cancel)(void *context, const struct content_order *order);

    /* Called on `pool`: begin a backup of this moment. */
    struct backup_writer *(*backup_begin)(void *context, struct error *err);

    /* Called on `archive_pool`. */
    archive_read_page *archive_read;
    archive_read_history *history_read;

    /* Called on `patch_pool`: as file_references_add(), for all of history. */
    int (*history_add_files)(void *context, json_t *referenced, struct error *err);

    void *context;
};
#endif
