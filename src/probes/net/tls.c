#include "probes/net/tls.h"

#include <stdlib.h>

#include "probes/net/chain.h"
#include "probes/net/trust.h"
#include "sys/net.h"

struct tls_state {
    char *name; /* What the certificate should be for. */
};

static void release(void *argument)
{
    struct tls_state *state = argument;
    free(state->name);
}

static int prepare(struct inquiry *inquiry, struct error *err)
{
    struct tls_state *state = inquiry->state;
    uint16_t port;
    if (net_split(json_get_text_or(inquiry->input, "address", ""), &state->name, &port, err) < 0)
        return -1;
    if (json_get_text(inquiry->input, "server_name"))
        xstrset(&state->name, json_get_text(inquiry->input, "server_name"));
    inquiry->trusted = trust_get_named(inquiry->trust_cache, inquiry->input, "ca", err);
    return inquiry->trusted ? 0 : -1;
}

static int examine(struct inquiry *inquiry, struct error *err)
{
    (void)err;
    const struct tls_state *state = inquiry->state;
    inquiry->facts = chain_examine(inquiry->served, inquiry->trusted, state->name);
    json_object_set(inquiry->facts, "starttls", json_object_get(inquiry->input, "starttls"));
    return 0;
}

static void served(struct inquiry *inquiry)
{
    inquiry_offload(inquiry, examine, inquiry_conclude);
}

static void prepared(struct inquiry *inquiry)
{
    const struct tls_state *state = inquiry->state;
    inquiry_handshake(inquiry, json_get_text(inquiry->input, "address"), state->name, served);
}

static void start(struct inquiry *inquiry)
{
    inquiry_offload(inquiry, prepare, prepared);
}

const struct network_probe tls_probe = {
    .start = start,
    .state_bytes = sizeof(struct tls_state),
    .release = release,
    .files = 1,
};
