/* Has the controller sign a certificate request, by way of the agent. */
#ifndef WORKER_SIGN_H
#define WORKER_SIGN_H
#include "probes/frame/probe.h"

/* The `sign` of a struct fix_context. */
char *sign_through_agent(const struct fix_context *context, const char *request, struct error *err);
#endif
