/* The files that a check of the kind `certificate` has on a host. */
#ifndef PROBES_CERTIFICATE_FILES_H
#define PROBES_CERTIFICATE_FILES_H
#include <openssl/types.h>

#include "probes/frame/probe.h"

/* Append the certificate's or the key's file to `text`. A missing file is an empty one. */
int certificate_read(const struct root *root, const char *path, struct buf *text,
                     struct error *err);

/* The file in the agent's state folder that exists from before a certificate is installed until the
 * service has been reloaded. The caller frees the path. */
char *certificate_reload_note(const struct probe_context *context, json_t *input);
#define RELOAD_NOTE_PREFIX "unreloaded-"

bool certificate_has_key(const X509 *leaf, const char *pem);
#endif
