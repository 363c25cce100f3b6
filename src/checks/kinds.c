/* The one table of kinds. It has a file to itself so that the simulator can link its own. */
#include "checks/kinds.h"

const struct check_kind *const check_kinds[] = {&certificate_kind, &command_kind,     &dc_cert_kind,
                                                &file_kind,        &package_kind,     &patch_kind,
                                                &service_kind,     &tls_kind,         &http_kind,
                                                &kubernetes_kind,  &kube_rootca_kind, &load_kind,
                                                &firmware_kind,    &sysctl_kind,      &user_kind,
                                                &directory_kind,   &updates_kind,     NULL};
