/* The probe of the kind `http`. checks/http.c describes its input and its facts. */
#ifndef PROBES_NET_HTTP_H
#define PROBES_NET_HTTP_H
#include "probes/net/probe_run.h"

extern const struct network_probe http_probe;
#endif
