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

static int prepare(struct probe_run *run, struct error *err)
{
    struct tls_state *state = run->state;
    uint16_t port;
    if (net_split(json_get_text_or(run->input, "address", ""), &state->name, &port, err) < 0)
        return -1;
    if (json_get_text(run->input, "server_name"))
        xstrset(&state->name, json_get_text(run->input, "server_name"));
    run->trusted = trust_get_named(run->trust_cache, run->input, "ca", err);
    return run->trusted ? 0 : -1;
}

static int examine(struct probe_run *run, struct error *err)
{
    (void)err;
    const struct tls_state *state = run->state;
    run->facts = chain_examine(run->served, run->trusted, state->name);
    json_object_set(run->facts, "starttls", json_object_get(run->input, "starttls"));
    return 0;
}

static void served(struct probe_run *run)
{
    probe_run_offload(run, examine, probe_run_conclude);
}

static void prepared(struct probe_run *run)
{
    const struct tls_state *state = run->state;
    probe_run_handshake(run, json_get_text(run->input, "address"), state->name, served);
}

static void start(struct probe_run *run)
{
    probe_run_offload(run, prepare, prepared);
}

const struct network_probe tls_probe = {
    .start = start,
    .state_bytes = sizeof(struct tls_state),
    .release = release,
    .files = 1,
};
