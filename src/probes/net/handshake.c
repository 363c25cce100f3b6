#include "probes/net/handshake.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host_form.h"
#include "probes/net/starttls.h"
#include "sys/clock.h"
#include "sys/net.h"
#include "sys/tls_guard.h"
#include "sys/tls_lean.h"

/* Thousands of handshakes may be under way, each with its chain. A longer chain is a probe
 * error. */
#define SERVED_BYTES_MAX 65536

struct handshake {
    struct event_base *loop;
    SSL_CTX *tls_context;
    char *address, *server_name;
    int64_t deadline_ms;
    handshake_done *done;
    void *context;

    struct lookup lookup;
    struct resolved resolved;
    size_t tried;

    int fd;
    struct event *ready;
    struct starttls *talk; /* NULL if TLS begins at once. */
    bool connected;
    SSL *tls; /* NULL until TLS begins. */
    bool asked_for_certificate;
};

static int accept_any_chain(X509_STORE_CTX *verification, void *argument)
{
    (void)verification, (void)argument;
    return 1;
}

/* OpenSSL calls this once it has the server's chain and has verified the server's signature. */
static int offer_no_certificate(SSL *tls, X509 **certificate, EVP_PKEY **key)
{
    (void)certificate, (void)key;
    struct handshake *handshake = SSL_get_app_data(tls);
    handshake->asked_for_certificate = true;
    return 0;
}

SSL_CTX *handshake_context_new(void)
{
    SSL_CTX *context = SSL_CTX_new_ex(tls_lean_library(), NULL, TLS_client_method());
    if (!context)
        abort(); /* Out of memory. */
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set1_groups_list(context, TLS_CLIENT_GROUPS);
    SSL_CTX_set_cert_verify_callback(context, accept_any_chain, NULL);
    SSL_CTX_set_client_cert_cb(context, offer_no_certificate);
    SSL_CTX_set_max_cert_list(context, SERVED_BYTES_MAX);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* No data is exchanged, so an old server's renegotiation can do no harm. */
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_LEGACY_SERVER_CONNECT);
    tls_guard(context);
    return context;
}

static void hang_up(struct handshake *handshake)
{
    if (handshake->ready)
        event_free(handshake->ready);
    SSL_free(handshake->tls);
    if (handshake->fd >= 0)
        close(handshake->fd);
    handshake->ready = NULL;
    handshake->tls = NULL;
    handshake->fd = -1;
}

void handshake_cancel(struct handshake *handshake)
{
    if (!handshake)
        return;
    lookup_cancel(&handshake->lookup);
    hang_up(handshake);
    starttls_free(handshake->talk);
    free(handshake->address);
    free(handshake->server_name);
    free(handshake);
}

static void finish(struct handshake *handshake, STACK_OF(X509) * served, const struct error *err)
{
    handshake_done *done = handshake->done;
    void *context = handshake->context;
    ERR_clear_error();
    handshake_cancel(handshake);
    done(context, served, err);
    sk_X509_pop_free(served, X509_free);
}

static void await(struct handshake *handshake, short what, event_callback_fn then,
                  const struct timeval *timeout)
{
    if (handshake->ready)
        event_free(handshake->ready);
    handshake->ready = event_new(handshake->loop, handshake->fd, what, then, handshake);
    event_add(handshake->ready, timeout);
}

static void explain_failure(const struct handshake *handshake, int errnum, struct error *err)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code);
    if (ERR_GET_REASON(code) == SSL_R_WRONG_VERSION_NUMBER)
        error_set(err, "%s does not speak TLS", handshake->address);
    else if (ERR_GET_REASON(code) == SSL_R_EXCESSIVE_MESSAGE_SIZE)
        error_set(err, "%s sent an oversized handshake message; a chain may have up to %s",
                  handshake->address, count_of(SERVED_BYTES_MAX, "byte").text);
    else if (errnum == EPROTO)
        error_set(err, "the TLS handshake with %s has no end", handshake->address);
    else if (reason && ERR_GET_REASON(code) != SSL_R_UNEXPECTED_EOF_WHILE_READING)
        error_set(err, "the TLS handshake with %s failed: %s", handshake->address, reason);
    else
        error_as(err, ERROR_UNAVAILABLE, "%s hung up during the TLS handshake%s%s",
                 handshake->address, errnum ? ": " : "", errnum ? strerror(errnum) : "");
}

static void advance_tls(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct handshake *handshake = argument;
    ERR_clear_error();
    errno = 0;
    int rc = SSL_connect(handshake->tls), errnum = errno;
    int need = SSL_get_error(handshake->tls, rc);
    if (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE) {
        await(handshake, need == SSL_ERROR_WANT_READ ? EV_READ : EV_WRITE, advance_tls, NULL);
        return;
    }
    STACK_OF(X509) *served = SSL_get_peer_cert_chain(handshake->tls);
    if (rc == 1)
        SSL_shutdown(handshake->tls); /* Spares the server's log a complaint. */
    /* A server that demands a client certificate turns us away after a handshake of TLS 1.3, but
     * within one of TLS 1.2. Either way it has shown its chain. */
    if ((rc == 1 || handshake->asked_for_certificate) && sk_X509_num(served) > 0) {
        finish(handshake, X509_chain_up_ref(served), NULL);
        return;
    }
    struct error err;
    explain_failure(handshake, errnum, &err);
    finish(handshake, NULL, &err);
}

static void start_tls(struct handshake *handshake)
{
    handshake->tls = SSL_new(handshake->tls_context);
    if (!handshake->tls || !SSL_set_fd(handshake->tls, handshake->fd) ||
        !SSL_set_app_data(handshake->tls, handshake))
        abort(); /* Out of memory. */
    if (!net_is_ip_address(handshake->server_name))
        SSL_set_tlsext_host_name(handshake->tls, handshake->server_name);
    advance_tls(handshake->fd, EV_WRITE, handshake);
}

/* Send what is due, or else hear the server. */
static int exchange_plain_text(struct handshake *handshake, struct error *err)
{
    char heard[4096];
    struct buf *unsent = starttls_unsent(handshake->talk);
    ssize_t count = unsent->length ? send(handshake->fd, unsent->data, unsent->length, MSG_NOSIGNAL)
                                   : recv(handshake->fd, heard, sizeof(heard), 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (count <= 0)
        return error_as(err, ERROR_UNAVAILABLE, "%s hung up before TLS began", handshake->address);
    struct error cause;
    if (unsent->length)
        buf_consume(unsent, (size_t)count);
    else if (starttls_hear(handshake->talk, heard, (size_t)count, &cause) < 0)
        return error_set(err, "%s %s", handshake->address, cause.text);
    return 0;
}

static void ask_for_tls(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct handshake *handshake = argument;
    struct error err;
    if (exchange_plain_text(handshake, &err) < 0)
        finish(handshake, NULL, &err);
    else if (starttls_is_agreed(handshake->talk))
        start_tls(handshake);
    else
        await(handshake, starttls_unsent(handshake->talk)->length ? EV_WRITE : EV_READ, ask_for_tls,
              NULL);
}

static void use_connection(struct handshake *handshake)
{
    handshake->connected = true;
    setsockopt(handshake->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (handshake->talk)
        ask_for_tls(handshake->fd, EV_WRITE, handshake);
    else
        start_tls(handshake);
}

static int connect_error(const struct handshake *handshake, int errnum, struct error *err)
{
    error_from_errno(err, errnum, "cannot connect to %s", handshake->address);
    err->kind = ERROR_UNAVAILABLE;
    return -1;
}

static int dial(struct handshake *handshake, const char *host, struct error *err)
{
    char *address = xasprintf("%s%s", host, strrchr(handshake->address, ':'));
    struct addrinfo *found = net_resolve(address, err); /* An IP address: this does not block. */
    free(address);
    if (!found)
        return -1;
    handshake->fd = net_connect(found, err);
    freeaddrinfo(found);
    return handshake->fd < 0 ? connect_error(handshake, err->errnum, err) : 0;
}

static void connection_settled(evutil_socket_t fd, short what, void *argument);

/* With no address left, `err` keeps the last failure. */
static int try_next_address(struct handshake *handshake, struct error *err)
{
    while (handshake->tried < handshake->resolved.count) {
        int64_t left = (int64_t)(handshake->resolved.count - handshake->tried);
        if (dial(handshake, handshake->resolved.hosts[handshake->tried++].text, err) == 0) {
            struct timeval share = clock_timeval((handshake->deadline_ms - clock_mono_ms()) / left);
            await(handshake, EV_WRITE, connection_settled, left > 1 ? &share : NULL);
            return 0;
        }
        if (error_is_shortage(err))
            break;
    }
    return -1;
}

static void connection_settled(evutil_socket_t fd, short what, void *argument)
{
    struct handshake *handshake = argument;
    int errnum = ETIMEDOUT;
    if (what & EV_WRITE)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof(errnum)});
    if (errnum == 0) {
        use_connection(handshake);
        return;
    }
    struct error err;
    hang_up(handshake);
    connect_error(handshake, errnum, &err);
    if (try_next_address(handshake, &err) < 0)
        finish(handshake, NULL, &err);
}

static void looked_up(struct lookup *lookup, const struct resolved *resolved,
                      const struct error *failure)
{
    struct handshake *handshake = CONTAINER_OF(lookup, struct handshake, lookup);
    if (!resolved) {
        finish(handshake, NULL, failure);
        return;
    }
    struct error err;
    handshake->resolved = *resolved;
    if (try_next_address(handshake, &err) < 0)
        finish(handshake, NULL, &err);
}

static int read_request(struct handshake *handshake, const struct handshake_request *request,
                        struct error *err)
{
    handshake->server_name = host_for_tls(request->server_name, err);
    if (!handshake->server_name)
        return -1;
    if (request->starttls && !(handshake->talk = starttls_new(request->starttls, err)))
        return -1;
    handshake->address = address_to_ascii(request->address, err);
    return handshake->address ? 0 : -1;
}

static int look_up_or_dial(struct handshake *handshake, struct resolver *resolver,
                           struct error *err)
{
    const char *address = handshake->address;
    char *host;
    uint16_t port;
    if (net_split(address, &host, &port, err) < 0)
        return -1;
    bool needs_lookup = !net_is_ip_address(host);
    free(host);
    if (needs_lookup) {
        lookup_start(resolver, &handshake->lookup, address);
        return 0;
    }
    text_clean(handshake->resolved.hosts[handshake->resolved.count++].text, sizeof(struct phrase),
               address, (size_t)(strrchr(address, ':') - address));
    return try_next_address(handshake, err);
}

struct handshake *handshake_start(const struct handshake_request *request, handshake_done *done,
                                  void *context, struct error *err)
{
    struct handshake *handshake = NEW(struct handshake);
    *handshake = (struct handshake){
        .loop = request->loop,
        .tls_context = request->context,
        .deadline_ms = request->deadline_ms,
        .done = done,
        .context = context,
        .lookup.done = looked_up,
        .fd = -1,
    };
    if (read_request(handshake, request, err) == 0 &&
        look_up_or_dial(handshake, request->resolver, err) == 0)
        return handshake;
    handshake_cancel(handshake);
    return NULL;
}

void handshake_describe_wait(const struct handshake *handshake, struct error *err)
{
    const char *what = handshake->tls         ? "no TLS handshake with"
                       : handshake->connected ? "no consent to STARTTLS from"
                       : handshake->fd >= 0   ? "no connection to"
                                              : "no answer from DNS for";
    error_set(err, "%s %s", what, handshake->address);
}
