/* Hosts, HOST:PORT and URLs, which are only read: nothing is looked up or dialled. */
#include "base/host_form.h"
#include "base/host_name.h"
#include "checks/validate.h"
#include "fuzz.h"
#include "http/client.h"
#include "sys/net.h"
#include "sys/udp.h"

static void try_host_and_port(const char *text)
{
    struct error err = {0};
    char *host = NULL;
    uint16_t port = 0;
    union udp_address udp;
    bool splits = succeeded(net_split(text, &host, &port, &err) == 0, &err);
    if (succeeded(udp_address_read(text, &udp, &err) == 0, &err)) {
        assert(splits && net_is_ip_address(host) && udp_address_covers(&udp, &udp));
        assert(ntohs(udp.any.sa_family == AF_INET ? udp.v4.sin_port : udp.v6.sin6_port) == port);
    }
    /* What a fleet file may hold, a probe can read. */
    if (succeeded(endpoint_check(text, &err) == 0, &err))
        assert(splits && host[0] && port > 0);
    free(host);
}

static void try_url(const char *url)
{
    struct error err = {0};
    char *shown = http_url_public(url, &err);
    if (!succeeded(shown, &err))
        return;
    /* What is shown names the same server, and no password. */
    char *address = http_url_address(url, &err), *shown_address = http_url_address(shown, &err);
    assert(address && (!shown_address || text_equal(address, shown_address)));
    assert(!strpbrk(shown, "?#"));
    free(shown_address);
    free(address);
    free(shown);
}

static void try_host_forms(const char *text)
{
    struct error err = {0};
    char *address = address_to_ascii(text, &err);
    succeeded(address, &err);
    free(address);

    char *host = host_for_tls(text, &err);
    if (succeeded(host, &err))
        assert(text_is_ascii(host) && !strpbrk(host, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    free(host);

    /* A name that is too long must not be taken for one that fits. */
    struct host_name folded = host_name_fold(text);
    assert((strlen(folded.text) > NAME_LENGTH_MAX) == (strlen(text) > NAME_LENGTH_MAX));
}

void fuzz(struct input input)
{
    try_host_forms(input.text);
    try_host_and_port(input.text);
    try_url(input.text);
}
