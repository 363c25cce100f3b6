/* Having a service take up its certificate's files, after a fix or an undo has changed them. */
#ifndef PROBES_CERTIFICATE_RELOAD_H
#define PROBES_CERTIFICATE_RELOAD_H
#include "probes/frame/probe.h"

/* Run the `reload` command of `input`, if it has one, and note that no reload is due. */
int certificate_reload(struct fix_context *context, json_t *input, struct error *err);

/* The files have entries of their own. This one is {"cert_file", "reload"}. */
undo_action certificate_undo_reload;
#endif
