/* Asking a service which certificate it presents. */
#ifndef PROBES_CERTIFICATE_SERVED_H
#define PROBES_CERTIFICATE_SERVED_H
#include "probes/frame/probe.h"

/* Make one handshake with the input's `address`, trusting `ca` (PEM). Returns the facts that
 * checks/chain.h describes. */
json_t *certificate_ask_service(const struct probe_context *context, json_t *input, const char *ca,
                                int64_t timeout_ms, struct error *err);
#endif
