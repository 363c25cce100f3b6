/* The fix of the kind `certificate`: make a key, have it signed, write the files, reload the
 * service, and wait until it presents the new certificate. Nothing is written until the controller
 * has signed. */
#ifndef PROBES_CERTIFICATE_FIX_H
#define PROBES_CERTIFICATE_FIX_H
#include "probes/frame/probe.h"

int certificate_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
