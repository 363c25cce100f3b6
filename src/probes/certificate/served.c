#include "probes/certificate/served.h"

#include "probes/net/tls.h"
#include "sys/clock.h"
#include "sys/net.h"

/* A server with several certificates chooses by the name that it is asked for. */
static json_t *server_name_among(json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !net_is_ip_address(name))
            return name[0] == '*' ? json_sprintf("muster%s", name + 1) : json_text(name);
    }
    return NULL;
}

json_t *certificate_ask_service(const struct probe_context *context, json_t *input, const char *ca,
                                int64_t timeout_ms, struct error *err)
{
    struct probe_context with_timeout = *context;
    with_timeout.deadline_ms = clock_mono_ms() + timeout_ms;
    json_t *question =
        json_pack("{ss so so*}", "address", json_get_text(input, "address"), "ca", json_text(ca),
                  "server_name", server_name_among(json_object_get(input, "names")));
    struct probe_run_outcome outcome = probe_run_blocking(&tls_probe, &with_timeout, question);
    json_decref(question);
    if (!outcome.facts)
        *err = outcome.err;
    return outcome.facts;
}
