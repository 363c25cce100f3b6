/* What the kind `kubernetes` shares with the code that upgrades a cluster. */
#ifndef CHECKS_KUBERNETES_H
#define CHECKS_KUBERNETES_H
#include <stdbool.h>

/* v1.34 stands for each of its patches, and v1.34.3 for a vendor's builds of it, such as
 * v1.34.3+k3s1. Neither stands for a pre-release. */
bool kubernetes_version_matches(const char *seen, const char *wanted);
#endif
