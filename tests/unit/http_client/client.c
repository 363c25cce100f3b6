/* The HTTP client against a TLS server on loopback. */
#include "http/client.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sys/clock.h"
#include "sys/net.h"
#include "sys/pki.h"
#include "unit.h"

struct party {
    EVP_PKEY *key;
    X509 *certificate;
    char *pem;
};

static struct {
    struct party authority, stranger, server, user;
    struct event_base *loop;
    struct http_client *client;
    int listener;
    char *url;
} lab;

struct outcome {
    bool over;
    long status;
    struct error err;
    char request[1024]; /* As the server read it. */
    bool user_verified;
};

static struct party party_new(enum pki_role role, const char *name, const struct party *issuer)
{
    struct error err;
    struct party party = {.key = pki_key_new(&err)};
    struct pki_subject subject = {
        .role = role,
        .key = party.key,
        .common_name = name,
        .hosts = role == PKI_SERVER ? (const char *const[]){"localhost", NULL} : NULL,
        .from_wall_ms = clock_now().wall_ms - HOUR_MS,
        .until_wall_ms = clock_now().wall_ms + HOUR_MS,
    };
    party.certificate = pki_issue(&subject, issuer ? issuer->certificate : NULL,
                                  issuer ? issuer->key : party.key, &err);
    party.pem = pki_certificate_pem(party.certificate);
    return party;
}

static void *serve_once(void *argument)
{
    static const char reply[] = "HTTP/1.1 201 Created\r\nContent-Length: 5\r\n\r\nhello";
    struct outcome *outcome = argument;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_cert_and_key(context, lab.server.certificate, lab.server.key, NULL, 1);
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), lab.authority.certificate);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL *tls = SSL_new(context);
    poll(&(struct pollfd){.fd = lab.listener, .events = POLLIN}, 1, MINUTE_MS);
    int fd = accept(lab.listener, NULL, NULL);
    SSL_set_fd(tls, fd);
    if (SSL_accept(tls) == 1 && SSL_read(tls, outcome->request, sizeof(outcome->request) - 1) > 0)
        SSL_write(tls, reply, sizeof(reply) - 1);
    outcome->user_verified = SSL_get0_peer_certificate(tls) != NULL;
    SSL_free(tls);
    SSL_CTX_free(context);
    close(fd);
    return NULL;
}

static void note(void *context, const struct http_response *response, const struct error *err)
{
    struct outcome *outcome = context;
    outcome->over = true;
    if (err) {
        outcome->err = *err;
        return;
    }
    outcome->status = response->status;
    assert_string_equal(buf_text(&response->body), "hello");
}

static void run(struct http_request request, struct outcome *outcome)
{
    request.url = lab.url;
    assert_non_null(http_call_start(lab.client, &request, note, outcome, &outcome->err));
    while (!outcome->over)
        event_base_loop(lab.loop, EVLOOP_ONCE);
}

static struct outcome exchange(struct http_request request)
{
    struct outcome outcome = {0};
    pthread_t server;
    request.timeout_ms = MINUTE_MS;
    request.reply_bytes_max = request.reply_bytes_max ? request.reply_bytes_max : strlen("hello");
    pthread_create(&server, NULL, serve_once, &outcome);
    run(request, &outcome);
    pthread_join(server, NULL);
    return outcome;
}

static void a_given_ca_is_trusted_and_no_other(NO_STATE)
{
    assert_int_equal(exchange((struct http_request){.ca = lab.authority.pem}).status, 201);
    struct outcome outcome = exchange((struct http_request){0});
    assert_contains(outcome.err.text, "is not trusted");
    outcome = exchange((struct http_request){.ca = "nonsense"});
    assert_int_equal(outcome.err.kind, ERROR_INVALID);
}

static void the_systems_cas_count_only_without_a_given_one(NO_STATE)
{
    int fd = memfd_create("ca", 0);
    char *path = xasprintf("/proc/self/fd/%d", fd);
    assert_true(write(fd, lab.authority.pem, strlen(lab.authority.pem)) > 0);
    setenv("SSL_CERT_FILE", path, 1);
    assert_int_equal(exchange((struct http_request){0}).status, 201);
    struct outcome outcome = exchange((struct http_request){.ca = lab.stranger.pem});
    assert_contains(outcome.err.text, "is not trusted");
    unsetenv("SSL_CERT_FILE");
    close(fd);
    free(path);
    assert_int_equal(exchange((struct http_request){0}).status, 201); /* They were read once. */
}

static void headers_and_a_client_certificate_are_sent(NO_STATE)
{
    char *key = pki_key_pem(lab.user.key);
    struct outcome outcome = exchange((struct http_request){
        .ca = lab.authority.pem,
        .certificate = lab.user.pem,
        .key = key,
        .headers = (const char *const[]){"X-Auth-Token: abc", NULL},
    });
    free(key);
    assert_true(outcome.user_verified);
    assert_contains(outcome.request, "\r\nX-Auth-Token: abc\r\n");
}

static void a_long_reply_is_an_error(NO_STATE)
{
    struct outcome outcome =
        exchange((struct http_request){.ca = lab.authority.pem, .reply_bytes_max = 4});
    assert_contains(outcome.err.text, "longer than 4 bytes");
}

static void silence_ends_at_the_deadline_and_a_cancelled_call_is_not_reported(NO_STATE)
{
    struct outcome cancelled = {0}, outcome = {0};
    struct http_request request = {.url = lab.url, .ca = lab.authority.pem, .timeout_ms = 1};
    http_call_cancel(http_call_start(lab.client, &request, note, &cancelled, &cancelled.err));
    request.timeout_ms = 100;
    run(request, &outcome);
    assert_int_equal(outcome.err.kind, ERROR_UNAVAILABLE);
    assert_contains(outcome.err.text, "within 100ms");
    assert_false(cancelled.over);
    /* This one is left for http_client_free(). */
    assert_non_null(http_call_start(lab.client, &request, NULL, NULL, &outcome.err));
}

static void a_header_with_a_line_break_is_refused_unquoted(NO_STATE)
{
    struct error err;
    struct http_request request = {.url = lab.url,
                                   .headers = (const char *const[]){"Token: hush\n", NULL}};
    assert_null(http_call_start(lab.client, &request, NULL, NULL, &err));
    assert_string_equal(err.text, "the header Token holds a line break");
}

static int set_up(NO_STATE)
{
    struct error err;
    lab.authority = party_new(PKI_AUTHORITY, "authority", NULL);
    lab.stranger = party_new(PKI_AUTHORITY, "stranger", NULL);
    lab.server = party_new(PKI_SERVER, "server", &lab.authority);
    lab.user = party_new(PKI_CLIENT, "user", &lab.authority);
    lab.loop = event_base_new();
    lab.client = http_client_new(lab.loop, &err);
    lab.listener = net_listen("127.0.0.1:0", &err);
    char *address = net_local_address(lab.listener);
    lab.url = xasprintf("https://localhost%s/", strchr(address, ':'));
    free(address);
    return 0;
}

static int tear_down(NO_STATE)
{
    struct party *parties[] = {&lab.authority, &lab.stranger, &lab.server, &lab.user};
    for (size_t i = 0; i < ARRAY_LEN(parties); i++) {
        EVP_PKEY_free(parties[i]->key);
        X509_free(parties[i]->certificate);
        free(parties[i]->pem);
    }
    http_client_free(lab.client);
    event_base_free(lab.loop);
    free(lab.url);
    return close(lab.listener);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        TEST(a_given_ca_is_trusted_and_no_other),
        TEST(the_systems_cas_count_only_without_a_given_one),
        TEST(headers_and_a_client_certificate_are_sent),
        TEST(a_long_reply_is_an_error),
        TEST(silence_ends_at_the_deadline_and_a_cancelled_call_is_not_reported),
        TEST(a_header_with_a_line_break_is_refused_unquoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
