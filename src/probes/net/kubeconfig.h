/* Reading the current context of a kubeconfig file, which may block. Users who may only read see
 * the errors, so those name the file's keys but quote none of its values. */
#ifndef PROBES_NET_KUBECONFIG_H
#define PROBES_NET_KUBECONFIG_H
#include "probes/fs/root.h"
#include "probes/net/login.h"

/* A cluster owns its texts. All but `url` may be NULL. */
struct kube_cluster {
    char *url;
    char *server_name;
    char *ca; /* PEM. */
    bool unverified;
};

/* With no `login`, only the cluster's `url` and `server_name` are read. Call both _fini functions
 * even after a failure. */
int kubeconfig_read(const struct root *root, const char *path, struct kube_cluster *cluster,
                    struct login *login, struct error *err);

void kube_cluster_fini(struct kube_cluster *cluster);
#endif
