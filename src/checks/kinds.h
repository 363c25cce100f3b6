/* The kinds of check, and what they share. Each one's file describes its facts. */
#ifndef CHECKS_KINDS_H
#define CHECKS_KINDS_H
#include "checks/check.h"

#define DC_CERT_CHECK "dc-cert"

extern const struct check_kind certificate_kind;
extern const struct check_kind command_kind;
extern const struct check_kind dc_cert_kind;
extern const struct check_kind file_kind;
extern const struct check_kind firmware_kind;
extern const struct check_kind http_kind;
extern const struct check_kind kube_rootca_kind;
extern const struct check_kind kubernetes_kind;
extern const struct check_kind load_kind;
extern const struct check_kind package_kind;
extern const struct check_kind service_kind;
extern const struct check_kind tls_kind;

/* A field's `check` cannot yet test text that holds a ${variable}; it leaves that to `bind`. */
bool text_has_variable(const char *text);

/* Accept an absolute path with no ".." in it. */
int path_check(const char *path, struct error *err);

bool path_same(const char *path, const char *other);

/* Accept HOST:PORT, with an IPv6 host in brackets. */
int endpoint_check(const char *address, struct error *err);

/* Accept an http:// or https:// URL with no password in it. An error does not quote it. */
int url_check(const char *url, struct error *err);

/* v1.34 stands for each of its patches, and v1.34.3 for a vendor's builds of it, such as
 * v1.34.3+k3s1. Neither stands for a pre-release. */
bool kubernetes_version_matches(const char *seen, const char *wanted);

/* Fail because a spec has both keys, and blame the second. */
int refuse_key_pair(const char *first, const char *second, struct error *err);

/* Add one more part to what was expected and what was seen. */
void verdict_compare(struct verdict *verdict, const char *expected, const char *seen);

/* For facts that no probe of this kind would send. */
void verdict_garbled(struct verdict *verdict);
#endif
