/* The probe of the kind `user`. */
#ifndef PROBES_USER_PROBE_H
#define PROBES_USER_PROBE_H
#include "probes/frame/probe.h"

json_t *user_look(const struct probe_context *context, json_t *input, struct error *err);
void user_watch(json_t *input, struct watch_list *watches);
#endif
