/* The host that selectors, variables and checks are tried on. */
#ifndef FUZZ_EXAMPLE_HOST_H
#define FUZZ_EXAMPLE_HOST_H
#include "core/spec/selector.h"

static inline const struct target_info *example_host(void)
{
    static struct target_info host = {
        .subcloud = "berlin-1", .group = "stores", .host = "node-1", .address = "2001:db8::1"};
    if (!host.subcloud_labels) {
        host.subcloud_labels = json_pack("{ssss}", "region", "eu", "role", "site");
        host.host_labels = json_pack("{ssssss}", "role", "compute", "empty", "", "odd", "../${x");
    }
    return &host;
}
#endif
