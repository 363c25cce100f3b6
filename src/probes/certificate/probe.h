/* Shared by the probe and the fix of the kind `certificate`. */
#ifndef PROBES_CERTIFICATE_PROBE_H
#define PROBES_CERTIFICATE_PROBE_H
#include <openssl/x509.h>

#include "probes/frame/probe.h"

/* Append one of its files to `text`. A missing file is an empty one. */
int certificate_read(const struct root *root, const char *path, struct buf *text,
                     struct error *err);

/* One handshake with the input's `address`: the facts of checks/chain.h, trusting `ca` (PEM). */
json_t *certificate_ask_service(const struct probe_context *context, json_t *input, const char *ca,
                                int64_t timeout_ms, struct error *err);

/* The file in the agent's state folder that exists from before a certificate is installed until the
 * service has been reloaded. The caller frees the path. */
char *certificate_reload_note(const struct probe_context *context, json_t *input);

int certificate_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
