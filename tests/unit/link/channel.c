#include "unit.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/transport/channel.h"
#include "link/transport/tls.h"
#include "sys/tls_guard.h"

/* A controller's channel, and a client that has shown no certificate. */
struct ends {
    struct event_base *loop;
    struct channel *server;
    SSL *client;
};

static void ignore(void *context)
{
    (void)context;
}

static SSL *server_new(void)
{
    struct error err;
    EVP_PKEY *key = pki_key_new(&err);
    const struct pki_subject subject = {.role = PKI_SERVER, .key = key, .common_name = "server"};
    X509 *certificate = pki_issue(&subject, NULL, key, &err);
    SSL_CTX *context = tls_server_context(certificate, key, certificate, NULL, &err);
    SSL *tls = SSL_new(context);
    SSL_set_accept_state(tls);
    SSL_CTX_free(context);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return tls;
}

static struct ends connect_ends(void)
{
    struct error err;
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    struct ends ends = {.loop = event_base_new(), .client = SSL_new(context)};
    SSL_CTX_free(context);
    ends.server = channel_new(ends.loop, fds[0], server_new(), ignore, NULL);
    SSL_set_fd(ends.client, fds[1]);
    SSL_connect(ends.client);
    assert_int_equal(channel_handshake(ends.server, &err), 0);
    assert_int_equal(SSL_connect(ends.client), 1);
    assert_int_equal(channel_handshake(ends.server, &err), 1);
    return ends;
}

static void close_ends(struct ends ends)
{
    close(SSL_get_fd(ends.client));
    SSL_free(ends.client);
    channel_free(ends.server);
    event_base_free(ends.loop);
}

/* What the channel makes of so many messages, which OpenSSL would read within one call. */
static int receive_key_updates(int count)
{
    struct error err;
    struct frame frame;
    struct ends ends = connect_ends();
    for (int i = 0; i < count; i++) {
        assert_int_equal(SSL_key_update(ends.client, SSL_KEY_UPDATE_NOT_REQUESTED), 1);
        assert_int_equal(SSL_do_handshake(ends.client), 1);
    }
    int rc = channel_receive(ends.server, FRAME_BYTES_MAX, &frame, &err);
    close_ends(ends);
    return rc;
}

static void a_stream_of_key_updates_ends_the_connection(NO_STATE)
{
    assert_int_equal(receive_key_updates(TLS_HANDSHAKE_MESSAGES_MAX / 2), 0);
    assert_int_equal(receive_key_updates(TLS_HANDSHAKE_MESSAGES_MAX + 1), -1);
}

static bool has_input(const struct channel *channel)
{
    return poll(&(struct pollfd){.fd = channel_socket(channel), .events = POLLIN}, 1, 0) == 1;
}

/* The owner is called only while the socket is readable, so no frame may stay behind in OpenSSL. */
static void a_burst_is_read_whole_over_several_turns(NO_STATE)
{
    static const char payload[997];
    const size_t sent = 60;
    struct buf bytes = {0};
    frame_write(&bytes, &(struct frame){FRAME_MESSAGE, payload, sizeof(payload)});
    struct ends ends = connect_ends();
    for (size_t i = 0; i < sent; i++)
        assert_int_equal(SSL_write(ends.client, bytes.data, (int)bytes.length), bytes.length);

    struct error err;
    struct frame frame;
    size_t received = 0, turns = 0;
    for (; turns <= sent && has_input(ends.server); turns++) {
        while (channel_receive(ends.server, FRAME_BYTES_MAX, &frame, &err) == 1)
            received++;
    }
    assert_int_equal(received, sent);
    assert_in_range(turns, 2, sent);
    buf_fini(&bytes);
    close_ends(ends);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_of_key_updates_ends_the_connection),
        cmocka_unit_test(a_burst_is_read_whole_over_several_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
