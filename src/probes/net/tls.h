/* The probe of the kind `tls`. checks/tls.c describes its input and its facts. */
#ifndef PROBES_NET_TLS_H
#define PROBES_NET_TLS_H
#include "probes/net/probe_run.h"

extern const struct network_probe tls_probe;
#endif
