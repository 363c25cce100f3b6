#include "wire.h"

#include <err.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>

#define HEADER_BYTES 5
#define PULSE_BYTES (HEADER_BYTES + 9)
#define MESSAGE_BYTES 200

void require(bool holds, const char *what)
{
    if (holds)
        return;
    warn("cannot %s", what);
    ERR_print_errors_fp(stderr);
    exit(EXIT_FAILURE);
}

SSL_CTX *wire_context_new(const SSL_METHOD *method, const char *identity)
{
    SSL_CTX *context = SSL_CTX_new(method);
    require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set_num_tickets(context, 0) &&
                SSL_CTX_use_certificate_file(context, identity, SSL_FILETYPE_PEM) &&
                SSL_CTX_use_PrivateKey_file(context, identity, SSL_FILETYPE_PEM) &&
                SSL_CTX_load_verify_file(context, "ca.pem"),
            "set up TLS");
    /* The system's configuration may prefer P-384, which nearly triples a handshake's cost. */
    require(SSL_CTX_set1_groups_list(context, "X25519"), "choose the key exchange");
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1); /* One system call for a record, not two. */
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return context;
}

static int frame_bytes(enum wire_type type)
{
    return type == WIRE_MESSAGE ? MESSAGE_BYTES : PULSE_BYTES;
}

static void shake_hands(struct wire *wire)
{
    int rc = SSL_do_handshake(wire->tls);
    require(rc == 1 || SSL_get_error(wire->tls, rc) == SSL_ERROR_WANT_READ, "shake hands");
    if (rc == 1 && wire->handlers->opened)
        wire->handlers->opened(wire);
}

/* Returns whether there was a whole record. */
static bool receive(struct wire *wire)
{
    unsigned char frame[MESSAGE_BYTES];
    int length = SSL_read(wire->tls, frame, sizeof(frame));
    if (length <= 0) {
        require(SSL_get_error(wire->tls, length) == SSL_ERROR_WANT_READ, "read");
        return false;
    }
    if (length < HEADER_BYTES || length != frame_bytes(frame[HEADER_BYTES - 1]))
        errx(EXIT_FAILURE, "a record of %d bytes is not a frame", length);
    wire->handlers->received(wire, frame[HEADER_BYTES - 1], frame[length - 1]);
    return true;
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct wire *wire = argument;
    if (SSL_is_init_finished(wire->tls))
        receive(wire);
    else
        shake_hands(wire);
    /* The loop calls again if the kernel has more, but knows nothing of what was read ahead. */
    while (SSL_is_init_finished(wire->tls) && SSL_has_pending(wire->tls) && receive(wire))
        continue;
}

void wire_open(struct wire *wire, struct event_base *loop, SSL_CTX *context, int fd,
               const struct wire_handlers *handlers)
{
    wire->handlers = handlers;
    wire->tls = SSL_new(context);
    wire->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, wire);
    require(wire->tls && wire->readable && SSL_set_fd(wire->tls, fd) &&
                setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
                event_add(wire->readable, NULL) == 0,
            "watch a connection");
    if (SSL_is_server(wire->tls)) {
        SSL_set_accept_state(wire->tls);
    } else {
        SSL_set_connect_state(wire->tls);
        shake_hands(wire);
    }
}

/* So little is ever in flight that the socket always has room. */
void wire_send(struct wire *wire, enum wire_type type, bool wants_echo)
{
    unsigned char frame[MESSAGE_BYTES] = {0};
    int length = frame_bytes(type);
    frame[HEADER_BYTES - 2] = (unsigned char)(length - HEADER_BYTES);
    frame[HEADER_BYTES - 1] = (unsigned char)type;
    frame[length - 1] = wants_echo;
    require(SSL_write(wire->tls, frame, length) == length, "write");
}
