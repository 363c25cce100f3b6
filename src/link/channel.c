#include "link/channel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/pki.h"

struct channel {
    int fd;
    SSL *tls;
    struct event *readable, *writable;
    void (*ready)(void *context);
    void *context;

    struct buf input; /* At most one frame. */
    bool delivered;   /* The owner has seen that frame. */
    bool has_read;    /* From the socket, since the owner was last told to wait. */
    int64_t heard_ms;

    struct buf output;
    bool lingering, shut, hung_up;
    char *failure; /* Once set, TLS is not touched again. */
};

/* OpenSSL's verdict on a call is only right if nothing older is in its queue or in errno. */
static void clear_errors(void)
{
    if (ERR_peek_error()) /* Far cheaper than clearing an empty queue. */
        ERR_clear_error();
    errno = 0;
}

/* After a TLS call that returned `rc` and got nowhere: wait for the socket, or note the failure. */
static void stall(struct channel *channel, int rc)
{
    struct error err;
    int cause = errno, verdict = SSL_get_error(channel->tls, rc);
    if (verdict == SSL_ERROR_WANT_WRITE)
        event_add(channel->writable, NULL);
    if (verdict == SSL_ERROR_WANT_WRITE || verdict == SSL_ERROR_WANT_READ)
        return;

    if (verdict == SSL_ERROR_SSL)
        pki_error(&err, "TLS failed");
    else if (verdict == SSL_ERROR_SYSCALL && cause != 0)
        error_set(&err, "%s", strerror(cause));
    else
        error_set(&err, "the connection was closed");
    xstrset(&channel->failure, err.text);
    channel->hung_up =
        verdict != SSL_ERROR_SSL && (!cause || cause == ECONNRESET || cause == EPIPE);
}

static int wait_or_fail(const struct channel *channel, struct error *err)
{
    return channel->failure ? error_as(err, ERROR_UNAVAILABLE, "%s", channel->failure) : 0;
}

static void flush(struct channel *channel)
{
    size_t sent = 0;
    event_del(channel->writable);
    while (!channel->failure && sent < channel->output.length) {
        clear_errors();
        int rc = SSL_write(channel->tls, channel->output.data + sent,
                           (int)(channel->output.length - sent));
        if (rc <= 0) {
            stall(channel, rc);
            break;
        }
        sent += (size_t)rc;
    }
    if (sent == channel->output.length)
        buf_fini(&channel->output);
    else
        buf_consume(&channel->output, sent);
}

static void on_socket(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    struct channel *channel = argument;
    if (what == EV_WRITE && SSL_is_init_finished(channel->tls)) {
        flush(channel);
        if (!channel->failure && !channel->lingering)
            return;
    }
    channel->ready(channel->context);
}

struct channel *channel_new(struct event_base *loop, int fd, SSL *tls, void (*ready)(void *context),
                            void *context)
{
    struct channel *channel = NEW(struct channel);
    channel->fd = fd;
    channel->tls = tls;
    channel->ready = ready;
    channel->context = context;
    channel->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_socket, channel);
    channel->writable = event_new(loop, fd, EV_WRITE | EV_PERSIST, on_socket, channel);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (!SSL_set_fd(tls, fd) || event_add(channel->readable, NULL) < 0)
        channel->failure = xstrdup("cannot watch the connection");
    if (!SSL_is_server(tls)) /* The client speaks first, once it is connected. */
        event_add(channel->writable, NULL);
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    event_free(channel->readable);
    event_free(channel->writable);
    SSL_free(channel->tls);
    close(channel->fd);
    buf_fini(&channel->input);
    buf_fini(&channel->output);
    free(channel->failure);
    free(channel);
}

int channel_handshake(struct channel *channel, struct error *err)
{
    event_del(channel->writable);
    if (!channel->failure) {
        clear_errors();
        int rc = SSL_do_handshake(channel->tls);
        if (rc == 1)
            return 1;
        stall(channel, rc);
    }
    return wait_or_fail(channel, err);
}

/* A turn takes one bufferful from the socket, and then only what completes its last record. So a
 * pulse costs one system call, and a talkative peer cannot hold the loop. Nothing whole may be left
 * in OpenSSL, as the loop sees only what waits in the kernel. */
static bool read_some(struct channel *channel, int wanted)
{
    if (channel->failure || (channel->has_read && !SSL_has_pending(channel->tls)))
        return false;
    SSL_set_read_ahead(channel->tls, !channel->has_read);
    channel->has_read = true;

    char bytes[SSL3_RT_MAX_PLAIN_LENGTH];
    clear_errors();
    int rc =
        SSL_read(channel->tls, bytes, wanted < (int)sizeof(bytes) ? wanted : (int)sizeof(bytes));
    if (rc <= 0) {
        stall(channel, rc);
        return false;
    }
    buf_add(&channel->input, bytes, (size_t)rc);
    channel->heard_ms = clock_mono_ms();
    return true;
}

int channel_receive(struct channel *channel, size_t bytes_max, struct frame *frame,
                    struct error *err)
{
    struct buf *input = &channel->input;
    if (channel->delivered)
        buf_fini(input);

    int missing;
    do
        missing = frame_read(input->data, input->length, bytes_max, frame, err);
    while (missing > 0 && read_some(channel, missing));

    channel->delivered = missing == 0;
    if (missing <= 0)
        return missing == 0 ? 1 : -1;
    channel->has_read = false;
    return wait_or_fail(channel, err);
}

bool channel_was_hung_up(const struct channel *channel)
{
    return channel->hung_up;
}

int channel_socket(const struct channel *channel)
{
    return channel->fd;
}

void channel_unwatch_input(struct channel *channel)
{
    event_del(channel->readable);
}

X509 *channel_peer_certificate(const struct channel *channel)
{
    return SSL_get0_peer_certificate(channel->tls);
}

int channel_datagram_key(const struct channel *channel, struct datagram_key *key, struct error *err)
{
    return datagram_key_derive(channel->tls, key, err);
}

int64_t channel_heard_ms(const struct channel *channel)
{
    return channel->heard_ms;
}

static void queue(struct channel *channel, enum frame_type type, const char *payload, size_t length)
{
    if (channel->output.length + length > CHANNEL_OUTPUT_BYTES_MAX)
        xstrset(&channel->failure, "the peer does not read what it is sent");
    else
        frame_write(&channel->output, &(struct frame){(uint8_t)type, payload, length});
    event_active(channel->writable, EV_WRITE, 0);
}

void channel_send_pulse(struct channel *channel, enum frame_type type, struct pulse pulse)
{
    char payload[PULSE_BYTES];
    pulse_write(payload, pulse);
    queue(channel, type, payload, sizeof(payload));
}

void channel_send_chunk(struct channel *channel, const struct chunk *chunk)
{
    struct buf payload = {0};
    chunk_write(&payload, chunk);
    queue(channel, FRAME_CHUNK, payload.data, payload.length);
    buf_fini(&payload);
}

bool channel_send(struct channel *channel, json_t *message)
{
    struct buf text = {0};
    json_write(&text, message);
    json_decref(message);
    bool fits = text.length <= FRAME_BYTES_MAX;
    if (fits)
        queue(channel, FRAME_MESSAGE, text.data, text.length);
    buf_fini(&text);
    return fits;
}

bool channel_linger(struct channel *channel)
{
    channel->lingering = true;
    flush(channel);
    if (channel->failure)
        return true;
    if (channel->output.length == 0 && !channel->shut) {
        SSL_shutdown(channel->tls);
        ERR_clear_error();
        shutdown(channel->fd, SHUT_WR);
        channel->shut = true;
    }
    char discarded[SSL3_RT_MAX_PLAIN_LENGTH];
    ssize_t got = read(channel->fd, discarded, sizeof(discarded));
    return got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
}
