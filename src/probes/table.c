#include "probes/frame/probe.h"

static const struct probe *const probes[] = {
    &certificate_probe, &command_probe, &file_probe, &package_probe,    &patch_probe,
    &service_probe,     &tls_probe,     &http_probe, &kubernetes_probe, &kube_rootca_probe};

const struct probe *probe_find(const char *kind)
{
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        if (text_equal(probes[i]->kind, kind))
            return probes[i];
    }
    return NULL;
}

int probes_recover(const struct root *root, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        if (probes[i]->recover && probes[i]->recover(root, err) < 0)
            return -1;
    }
    return 0;
}
