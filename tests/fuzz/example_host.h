/* The host that selectors, variables and checks are tried on. */
#ifndef FUZZ_EXAMPLE_HOST_H
#define FUZZ_EXAMPLE_HOST_H
#include "core/spec/entry.h"
#include "core/spec/variables.h"

static inline const struct target_info *example_host(void)
{
    static struct index vars, secrets;
    static const struct digest_key key;
    static const struct fleet_values fleet = {&vars, &secrets, &key};
    static struct target_info host = {.subcloud = "berlin-1",
                                      .group = "stores",
                                      .host = "node-1",
                                      .address = "2001:db8::1",
                                      .fleet = &fleet};
    if (!host.subcloud_labels) {
        host.subcloud_labels = json_pack("{ssss}", "region", "eu", "role", "site");
        host.host_labels = json_pack("{ssssss}", "role", "compute", "empty", "", "odd", "../${x");
        host.host_vars = json_pack("{ssss}", "lane", "1", "odd", "${secrets.till}");
        index_add(&secrets, entry_new("till", json_pack("{ss}", "value", "s3cret\n")));
    }
    return &host;
}
#endif
