/* The HTTP API, on the loop that owns the core. */
#ifndef API_API_H
#define API_API_H
#include <event2/event.h>

#include "api/resources/stats.h"
#include "core/core.h"

struct backup_writer;
struct file_store;
struct http_exchange;
struct patch_keys;
struct pool;
struct route;

/* All borrowed for the API's lifetime. */
struct api_config {
    struct event_base *loop;
    struct core *core;
    struct pool *pool;         /* For large documents and uploads. */
    struct pool *patch_pool;   /* With one thread. */
    struct pool *archive_pool; /* Likewise. */
    struct file_store *files;
    const struct patch_keys *patch_keys;
    const struct vitals *vitals;
    const char *service_ca; /* Its certificate, in PEM. */
    size_t connections_max; /* For each listening socket. */

    /* The join token, to be freed, that carries `secret` with this controller's addresses and CA.
     */
    char *(*join_token_text)(void *context, const char *secret);

    /* The state of the root CA, and the change that starts its rotation. */
    json_t *(*ca_describe)(void *context);
    int (*ca_plan_rotation)(void *context, bool compromised, struct change *change,
                            struct error *err);

    /* Called on the pool: the backup of this moment. */
    struct backup_writer *(*backup_begin)(void *context, struct error *err);

    /* Called on its pool: the first archived events of a range. See core/journal.h. */
    int (*archive_read)(void *context, const struct event_range *range, struct event_page *page,
                        struct error *err);
    void *context;
};

struct api *api_new(const struct api_config *config);

/* What is spoken on a socket. All dialects share the users, the limits and the ordered writer. */
struct dialect {
    const struct route *const *routes; /* Tables, then NULL. */

    /* The sender, or NULL once the exchange has been refused. */
    const struct entry *(*authenticate)(const struct fleet *fleet, struct http_exchange *exchange);

    /* Reply to a request for a path that no route has. */
    void (*refuse_path)(struct http_exchange *exchange);

    /* Optional: as in http_server_config. */
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct error *err);
};

extern const struct dialect muster_dialect;

/* Serve on a listening socket, which the API then owns: HTTPS if given a certificate chain and
 * key (PEM, copied), else plain HTTP. The dialect must outlast the API. */
int api_serve(struct api *api, const struct dialect *dialect, int listening_fd,
              const char *certificate, const char *key, struct error *err);

/* Give new connections to every HTTPS socket another certificate. Those that are
 * open go on. */
int api_renew_certificate(struct api *api, const char *certificate, const char *key,
                          struct error *err);

/* Call it after each run of the core, so that streams pass on its new events. */
void api_notice_events(struct api *api);

/* Shut-down: api_stop() refuses new requests; the caller lets the core and the pools finish what
 * they hold, and frees the pools; api_leave_core() comes before the core is freed; api_free() sends
 * what answers it can and closes. */
void api_stop(struct api *api);
void api_leave_core(struct api *api);
void api_free(struct api *api); /* Accepts NULL. */

/* A new random API token, to be freed. The core is given its SHA-256. */
char *api_token_new(void);
#endif
