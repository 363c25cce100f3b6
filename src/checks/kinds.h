/* The kinds of check. The file of each kind starts by describing its input and its facts. */
#ifndef CHECKS_KINDS_H
#define CHECKS_KINDS_H
#include "checks/check.h"

#define DC_CERT_CHECK "dc-cert"

extern const struct check_kind certificate_kind;
extern const struct check_kind command_kind;
extern const struct check_kind dc_cert_kind;
extern const struct check_kind directory_kind;
extern const struct check_kind file_kind;
extern const struct check_kind firmware_kind;
extern const struct check_kind http_kind;
extern const struct check_kind kube_rootca_kind;
extern const struct check_kind kubernetes_kind;
extern const struct check_kind load_kind;
extern const struct check_kind package_kind;
extern const struct check_kind patch_kind;
extern const struct check_kind service_kind;
extern const struct check_kind sysctl_kind;
extern const struct check_kind tls_kind;
extern const struct check_kind updates_kind;
extern const struct check_kind user_kind;
#endif
