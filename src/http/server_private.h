/* Shared by the server's files: connections in server.c, a request's life in server_exchange.c,
 * the reading of its head in server_head.c and of a form in server_form.c, and replies that go on
 * in server_stream.c. */
#ifndef HTTP_SERVER_PRIVATE_H
#define HTTP_SERVER_PRIVATE_H
#include <microhttpd.h>

#include "base/list.h"
#include "base/log.h"
#include "http/server.h"

#define HEAD_TIMEOUT_MS (10 * SECOND_MS) /* From the connection, or from the reply before. */
#define SEND_TIMEOUT_MS (2 * MINUTE_MS)

struct http_server {
    struct http_server_config config;
    struct MHD_Daemon *daemon;
    char *certificate, *key;
    bool loopback_names_only;
    bool succeeded;
    bool stopping;

    int listening_fd;
    struct event *incoming, *accept_again;
    struct event *activity, *run;
    struct list connections; /* Those not yet dropped; the one longest without a reply first. */
    size_t connection_count;
    struct log_limit accept_log;
};

struct connection {
    struct http_server *server;
    int fd;
    struct http_exchange *exchange; /* NULL between requests. */
    struct event *deadline;
    bool linger;         /* It was refused, and may still be sending. */
    struct event *drain; /* Set once it lingers; `fd` is then ours to close. */
    struct list link;
};

enum exchange_state {
    EXCHANGE_ADMITTING,
    EXCHANGE_RECEIVING,
    EXCHANGE_ANSWERING,
    EXCHANGE_SUSPENDED, /* The handler will reply later. */
    EXCHANGE_SENDING,
};

struct stream {
    http_source *source;
    void *context;
    struct buf unsent;
    bool paused; /* Suspended, until the source has more. */
    bool ended, partial;
    struct event *hang_up;
};

struct http_exchange {
    struct connection *connection;
    struct MHD_Connection *mhd;
    const char *method, *path;
    enum exchange_state state;
    struct http_receiver receiver;
    struct form *form; /* While a body in parts arrives. */
    size_t received_bytes;
    bool paused; /* Suspended in the middle of its body. */
    unsigned status;
    struct MHD_Response *response;
    struct stream stream; /* Zeroed for any other reply. */
};

/* Run libmicrohttpd soon. It notices neither a resumed connection nor a closed one by itself. */
void server_wake(struct http_server *server);

void connection_set_deadline(struct connection *connection, int64_t delay_ms);
void connection_await_request(struct connection *connection);
void connection_drop(struct connection *connection);

/* Takes over `response`, which must be the exchange's first. */
void exchange_respond(struct http_exchange *exchange, unsigned status, const char *content_type,
                      struct MHD_Response *response);
void stream_fini(struct stream *stream);

/* libmicrohttpd's callbacks. */
enum MHD_Result exchange_advance(void *server, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *length, void **slot);
void exchange_end(void *server, struct MHD_Connection *mhd, void **slot,
                  enum MHD_RequestTerminationCode why);

/* Refuse a request that no handler should see. */
void exchange_screen(struct http_exchange *exchange);

/* server_form.c. The first three refuse a body that is no form; the last two accept an exchange
 * that has none. form_drop() returns whether it was whole. */
bool form_begin(struct http_exchange *exchange);
void form_feed(struct http_exchange *exchange, const char *data, size_t length);
void form_end(struct http_exchange *exchange);
bool form_drop(struct http_exchange *exchange);
#endif
