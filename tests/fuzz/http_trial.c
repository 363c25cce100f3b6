#include "http_trial.h"

#include <sys/socket.h>
#include <unistd.h>

#include "http/server/daemon.h"
#include "http/server/exchange.h"

#define BODY_BYTES_MAX (1U << 20)

struct trial {
    struct http_exchange *exchange; /* From its head to its end. */
    struct buf request;
    struct buf *heard;
};

static void on_part(void *context, const char *name)
{
    struct trial *trial = context;
    buf_printf(&trial->request, "\n--%s\n", name);
}

static void on_data(void *context, const char *data, size_t length)
{
    struct trial *trial = context;
    buf_add(&trial->request, data, length);
}

static void on_complete(void *context)
{
    struct trial *trial = context;
    buf_add(trial->heard, trial->request.data, trial->request.length);
    http_reply(trial->exchange, MHD_HTTP_OK, "text/plain", &(struct buf){0});
}

static void on_ended(void *context)
{
    struct trial *trial = context;
    assert(trial->exchange);
    trial->exchange = NULL;
    buf_fini(&trial->request);
}

static void on_request(void *context, struct http_exchange *exchange)
{
    struct trial *trial = context;
    struct error err = {0};
    json_t *query = http_query(exchange, &err);
    if (!query)
        http_reply_error(exchange, MHD_HTTP_BAD_REQUEST, &err);
    if (!succeeded(query, &err))
        return;

    assert(!trial->exchange);
    trial->exchange = exchange;
    buf_printf(&trial->request, "%s %s ", http_method(exchange), http_path(exchange));
    json_write(&trial->request, query);
    buf_add_char(&trial->request, '\n');
    json_decref(query);
    bool is_form = text_equal(http_method(exchange), "POST");
    http_accept(exchange, &(struct http_receiver){.body_bytes_max = BODY_BYTES_MAX,
                                                  .part = is_form ? on_part : NULL,
                                                  .data = on_data,
                                                  .complete = on_complete,
                                                  .ended = on_ended,
                                                  .context = trial});
}

/* Until the server has nothing left to do. Its replies are discarded. */
static void settle(struct http_daemon *daemon, int client)
{
    char reply[4096];
    do
        http_daemon_run(daemon);
    while (http_daemon_has_work(daemon) || read(client, reply, sizeof(reply)) > 0);
}

/* Returns the client's end. */
static int connect_to(struct http_daemon *daemon)
{
    int ends[2];
    const struct sockaddr peer = {.sa_family = AF_UNIX};
    bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 &&
                     http_daemon_serve(daemon, ends[0], &peer, sizeof(peer));
    assert(connected);
    return ends[1];
}

void http_trial(const char *bytes, size_t length, struct rng *cuts, struct buf *heard)
{
    static struct event_base *loop;
    loop = loop ? loop : event_base_new();
    struct trial trial = {.heard = heard};
    struct error err;
    const struct http_server_config config = {
        .loop = loop, .connections_max = 1, .on_request = on_request, .context = &trial};
    struct http_daemon *daemon = http_daemon_new(&config, true, &err); /* As on a TCP port. */
    assert(daemon);

    int client = connect_to(daemon);
    for (size_t at = 0; at < length;) {
        size_t piece = cuts ? next_piece(cuts, length - at) : length - at;
        ssize_t sent = send(client, bytes + at, piece, MSG_NOSIGNAL);
        if (sent < 0)
            break; /* The server has hung up. */
        at += (size_t)sent;
        settle(daemon, client);
    }
    close(client);
    http_daemon_free(daemon);
    assert(!trial.exchange);
}
