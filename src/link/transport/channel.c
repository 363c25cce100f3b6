#include "link/transport/channel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link/transport/outbox.h"
#include "link/transport/send_window.h"
#include "sys/clock.h"
#include "sys/pki.h"

/* So much in one turn is more than pulses and short messages, and counts as bulk traffic. */
#define BULK_FROM_BYTES 1024

/* By default the kernel takes megabytes, and a pulse would wait behind all of them. */
#define KERNEL_UNSENT_BYTES_MAX 32768

/* A peer that takes none of what waits for it in this time loses its connection. */
#define STUCK_MS (2 * MINUTE_MS)

/* A peer that is not paced gives no receipts, so its line is taken to be thin: STUCK_MS starts only
 * when what was sent would have arrived at this rate, or after an hour at most. Such a peer may
 * also count only whole TLS records as a sign of life, so they are kept small. */
#define UNPACED_BYTES_PER_SECOND 1000
#define UNPACED_BACKLOG_MIN_MS (2 * SECOND_MS)
#define UNPACED_BACKLOG_MAX_MS HOUR_MS
#define UNPACED_RECORD_BYTES 4096

struct channel {
    int fd;
    SSL *tls;
    struct event *readable, *writable;
    void (*ready)(void *context);
    void *context;

    struct buf input; /* At most one frame. */
    bool delivered;   /* The owner has seen that frame. */
    bool has_read;    /* From the socket, since the owner was last told to wait. */
    struct buf parts; /* Of a large frame. */
    bool gathered;    /* The owner has seen that one whole. */
    int64_t heard_ms;
    struct channel_traffic traffic;

    struct outbox outbox;
    struct buf output; /* Frames whose turn has come. */
    bool paced;
    struct send_window window;
    int64_t moved_ms; /* When the outbox last made way. Unpaced: when what left it should arrive. */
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

static void be_busy_until(struct channel *channel, int64_t until_ms)
{
    channel->traffic.busy_until_ms = max_ms(channel->traffic.busy_until_ms, until_ms);
}

static void write_mark(struct channel *channel, enum frame_type type, struct pace_mark mark)
{
    char payload[MARK_BYTES];
    mark_write(payload, mark);
    frame_write(&channel->output, &(struct frame){(uint8_t)type, payload, sizeof(payload)});
}

static void refill_paced(struct channel *channel, int64_t now_ms)
{
    struct send_window *window = &channel->window;
    for (struct pace_mark mark;;) {
        if (send_window_mark(window, now_ms, &mark))
            write_mark(channel, FRAME_MARK, mark);
        size_t before = channel->output.length;
        if (outbox_is_empty(&channel->outbox) || before >= SSL3_RT_MAX_PLAIN_LENGTH ||
            !(send_window_is_open(window) || channel->lingering))
            return;
        outbox_take(&channel->outbox, send_window_part_bytes(window), &channel->output);
        window->sent += channel->output.length - before;
    }
}

static void refill_unpaced(struct channel *channel, int64_t now_ms)
{
    if (outbox_is_empty(&channel->outbox))
        return;
    while (!outbox_is_empty(&channel->outbox) && channel->output.length < UNPACED_RECORD_BYTES)
        outbox_take(&channel->outbox, 0, &channel->output);
    int64_t transit_ms = (int64_t)channel->output.length * SECOND_MS / UNPACED_BYTES_PER_SECOND;
    channel->moved_ms =
        min_ms(max_ms(channel->moved_ms, now_ms) + transit_ms, now_ms + UNPACED_BACKLOG_MAX_MS);
    if (channel->moved_ms >= now_ms + UNPACED_BACKLOG_MIN_MS)
        be_busy_until(channel, channel->moved_ms);
}

/* Returns whether the socket has taken all of the output. */
static bool write_output(struct channel *channel)
{
    struct buf *output = &channel->output;
    size_t sent = 0, record = channel->paced ? SSL3_RT_MAX_PLAIN_LENGTH : UNPACED_RECORD_BYTES;
    while (!channel->failure && sent < output->length) {
        size_t left = output->length - sent;
        clear_errors();
        int rc = SSL_write(channel->tls, output->data + sent, (int)(left < record ? left : record));
        if (rc <= 0) {
            stall(channel, rc);
            break;
        }
        sent += (size_t)rc;
    }
    if (sent == output->length)
        buf_fini(output);
    else
        buf_consume(output, sent);
    return output->length == 0;
}

static void flush(struct channel *channel)
{
    int64_t now_ms = clock_mono_ms();
    event_del(channel->writable);
    while (write_output(channel)) {
        (channel->paced ? refill_paced : refill_unpaced)(channel, now_ms);
        if (channel->output.length == 0)
            return;
    }
}

/* Something has been queued, or there is room for more. */
static void flush_soon(struct channel *channel)
{
    if (channel->output.length + channel->outbox.bytes > CHANNEL_OUTPUT_BYTES_MAX)
        xstrset(&channel->failure, "the peer does not read what it is sent");
    event_active(channel->writable, EV_WRITE, 0);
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
    outbox_init(&channel->outbox);
    channel->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_socket, channel);
    channel->writable = event_new(loop, fd, EV_WRITE | EV_PERSIST, on_socket, channel);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){KERNEL_UNSENT_BYTES_MAX}, sizeof(int));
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
    buf_fini(&channel->parts);
    outbox_fini(&channel->outbox);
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
    BIO *socket = SSL_get_rbio(channel->tls);
    uint64_t before = BIO_number_read(socket);
    clear_errors();
    int rc =
        SSL_read(channel->tls, bytes, wanted < (int)sizeof(bytes) ? wanted : (int)sizeof(bytes));
    /* Count the socket's bytes and not the decrypted ones: on a thin line, a record takes seconds.
     */
    if (BIO_number_read(socket) > before) {
        channel->traffic.bytes += BIO_number_read(socket) - before;
        channel->heard_ms = clock_mono_ms();
    }
    if (rc <= 0) {
        stall(channel, rc);
        return false;
    }
    buf_add(&channel->input, bytes, (size_t)rc);
    return true;
}

/* As channel_receive(), for frames as they are on the wire. */
static int read_frame(struct channel *channel, size_t bytes_max, struct frame *frame,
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
    channel->traffic.frames += missing == 0;
    if (missing <= 0)
        return missing == 0 ? 1 : -1;
    channel->has_read = false;
    if (!outbox_is_empty(&channel->outbox) && clock_mono_ms() > channel->moved_ms + STUCK_MS)
        xstrset(&channel->failure, "the peer does not read what it is sent");
    return wait_or_fail(channel, err);
}

static void take_receipt(struct channel *channel, struct pace_mark mark)
{
    int64_t now_ms = clock_mono_ms();
    bool is_needed = !outbox_is_empty(&channel->outbox);
    if (!send_window_take_receipt(&channel->window, mark, is_needed, now_ms))
        return;
    channel->moved_ms = now_ms;
    if (is_needed || channel->window.received < channel->window.marked)
        be_busy_until(channel, now_ms);
}

/* Returns 1 if *frame is now a frame for the owner, 0 if it served only the pacing, or -1. */
static int handle_pacing(struct channel *channel, size_t bytes_max, struct frame *frame,
                         struct error *err)
{
    if (frame->type == FRAME_PART) {
        int rc = part_gather(&channel->parts, bytes_max, frame, err);
        channel->gathered = rc == 1;
        return rc;
    }
    if (frame->type != FRAME_MARK && frame->type != FRAME_RECEIPT)
        return 1;

    struct pace_mark mark;
    if (mark_read(frame, &mark, err) < 0)
        return -1;
    if (frame->type == FRAME_MARK)
        write_mark(channel, FRAME_RECEIPT, mark);
    else
        take_receipt(channel, mark);
    flush_soon(channel);
    return 0;
}

int channel_receive(struct channel *channel, size_t bytes_max, struct frame *frame,
                    struct error *err)
{
    if (channel->gathered)
        buf_fini(&channel->parts);
    channel->gathered = false;

    int rc;
    while ((rc = read_frame(channel, bytes_max, frame, err)) == 1 && channel->paced &&
           (rc = handle_pacing(channel, bytes_max, frame, err)) == 0)
        continue;
    return rc;
}

void channel_pace(struct channel *channel)
{
    channel->paced = true;
    send_window_init(&channel->window);
}

bool channel_is_paced(const struct channel *channel)
{
    return channel->paced;
}

struct channel_traffic channel_take_traffic(struct channel *channel)
{
    struct channel_traffic *traffic = &channel->traffic;
    bool midway = channel->input.length > 0 || SSL_has_pending(channel->tls);
    traffic->is_bulk = traffic->bytes >= BULK_FROM_BYTES || (traffic->bytes > 0 && midway);
    if (traffic->is_bulk)
        be_busy_until(channel, channel->heard_ms);
    struct channel_traffic taken = *traffic;
    traffic->bytes = traffic->frames = 0;
    return taken;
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

void channel_send_pulse(struct channel *channel, enum frame_type type, struct pulse pulse)
{
    char payload[PULSE_BYTES];
    pulse_write(payload, pulse);
    frame_write(&channel->output, &(struct frame){(uint8_t)type, payload, sizeof(payload)});
    flush_soon(channel);
}

/* The wait of an outbox that was empty starts now. */
static struct outbox *outbox_to_fill(struct channel *channel)
{
    if (outbox_is_empty(&channel->outbox))
        channel->moved_ms = max_ms(channel->moved_ms, clock_mono_ms());
    return &channel->outbox;
}

void channel_send_chunk(struct channel *channel, const struct chunk *chunk)
{
    struct buf payload = {0};
    chunk_write(&payload, chunk);
    outbox_put(outbox_to_fill(channel), FRAME_CHUNK, &payload);
    flush_soon(channel);
}

bool channel_send(struct channel *channel, json_t *message)
{
    return channel_send_latest(channel, NULL, message);
}

bool channel_send_latest(struct channel *channel, const char *subject, json_t *message)
{
    struct buf text = {0};
    json_write(&text, message);
    bool fits = text.length <= FRAME_BYTES_MAX;
    if (fits && subject)
        outbox_put_latest(outbox_to_fill(channel), subject, message, &text);
    else if (fits)
        outbox_put(outbox_to_fill(channel), FRAME_MESSAGE, &text);
    flush_soon(channel);
    buf_fini(&text);
    json_decref(message);
    return fits;
}

bool channel_is_sending(const struct channel *channel, const char *subject)
{
    return outbox_has(&channel->outbox, subject);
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
