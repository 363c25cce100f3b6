/* Writing a certificate and its key, so that a failure or a crash leaves a pair that matches.
 *
 * The certificate goes first. Before that, the note that a reload is due (files.h) is given
 * {"cert_file", "key_file", "old"}, where `old` is the certificate that can be put back. */
#ifndef PROBES_CERTIFICATE_INSTALL_H
#define PROBES_CERTIFICATE_INSTALL_H
#include <openssl/types.h>

#include "probes/frame/probe.h"

int certificate_install(struct fix_context *context, json_t *input, const char *certificate,
                        const EVP_PKEY *key, struct error *err);

void certificate_note_reloaded(const struct probe_context *context, json_t *input);

/* Put back each old certificate whose key is still the one on the disk. */
int certificate_recover(const struct probe_context *context, struct error *err);
#endif
