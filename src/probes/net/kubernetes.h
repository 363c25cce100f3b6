/* The probes of the kinds `kubernetes` and `kube-rootca`. checks/kubernetes.c describes their
 * inputs and their facts. */
#ifndef PROBES_NET_KUBERNETES_H
#define PROBES_NET_KUBERNETES_H
#include "probes/net/probe_run.h"

extern const struct network_probe kubernetes_probe;
extern const struct network_probe kube_rootca_probe;

/* Both probes watch the kubeconfig, if the input names one. */
void kubeconfig_watch(json_t *input, struct watch_list *watches);
#endif
