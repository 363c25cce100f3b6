/* Frames over one TLS connection, without ever blocking.
 *
 * The channel calls `ready` when there may be progress to make, and goes on calling it each turn
 * of the loop until the owner makes it: with channel_handshake(), then channel_receive(), and at
 * the end channel_linger(). No function here calls back, and `ready` may free the channel. */
#ifndef LINK_TRANSPORT_CHANNEL_H
#define LINK_TRANSPORT_CHANNEL_H
#include <event2/event.h>
#include <openssl/ssl.h>

#include "link/wire/datagram.h"
#include "link/wire/message.h"

/* The most that may wait for a peer, beside the latest message on each subject. A peer that lets
 * more pile up loses its connection, so that it cannot use up the sender's memory. */
#define CHANNEL_OUTPUT_BYTES_MAX (4 * (size_t)FRAME_BYTES_MAX)

/* Takes over the socket and `tls`. The process must survive SIGPIPE. */
struct channel *channel_new(struct event_base *loop, int fd, SSL *tls, void (*ready)(void *context),
                            void *context);
void channel_free(struct channel *channel); /* Accepts NULL. */

/* The next two functions return 1 when the handshake is done or a frame has come, 0 to wait, and -1
 * when the connection is over. Only a frame above `bytes_max` gives ERROR_INVALID; a goodbye can
 * still be sent after that. The frame is valid until the next call. */
int channel_handshake(struct channel *channel, struct error *err);
int channel_receive(struct channel *channel, size_t bytes_max, struct frame *frame,
                    struct error *err);

/* For an owner that watches the socket for input itself. `ready` still comes for a failed send. */
int channel_socket(const struct channel *channel);
void channel_unwatch_input(struct channel *channel);

X509 *channel_peer_certificate(const struct channel *channel); /* Borrowed, or NULL. */
int64_t channel_heard_ms(const struct channel *channel);       /* Any byte counts. */
int channel_datagram_key(const struct channel *channel, struct datagram_key *key,
                         struct error *err);

/* The peer has agreed to parts, marks and receipts, which the channel handles by itself. */
void channel_pace(struct channel *channel);
bool channel_is_paced(const struct channel *channel);

/* What has been received since the last channel_take_traffic(). */
struct channel_traffic {
    size_t bytes, frames;
    bool is_bulk;          /* Much came, or a frame is unfinished, so more is likely to follow. */
    int64_t busy_until_ms; /* Until this time, messages either way may be queued behind others. */
};
struct channel_traffic channel_take_traffic(struct channel *channel);

/* Queue a frame. It leaves in this turn of the loop if the line has room; pulses go first, and
 * small frames pass large ones. A peer that takes nothing for minutes, or lets more than
 * CHANNEL_OUTPUT_BYTES_MAX pile up, loses its connection, which channel_receive() then reports. */
void channel_send_pulse(struct channel *channel, enum frame_type type, struct pulse pulse);
void channel_send_chunk(struct channel *channel, const struct chunk *chunk);

/* Queue a message, and take over the reference. False if it is too large for a frame, and was
 * dropped. */
bool channel_send(struct channel *channel, json_t *message);

/* As channel_send(), but in place of any message on this subject that has not wholly left. Such
 * messages are bounded by the number of subjects, and do not count as piling up. Nobody may change
 * `message` afterwards. */
bool channel_send_latest(struct channel *channel, const char *subject, json_t *message);
bool channel_is_sending(const struct channel *channel, const char *subject);

/* Send what is queued and discard what comes. True once the peer has closed too: closing before
 * that may reset the connection, and take the last words with it. */
bool channel_linger(struct channel *channel);

/* Whether the channel failed because the other end closed or reset the connection. */
bool channel_was_hung_up(const struct channel *channel);
#endif
