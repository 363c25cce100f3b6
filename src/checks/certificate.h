/* What the kind `certificate` asks of the CA that signs for it. */
#ifndef CHECKS_CERTIFICATE_H
#define CHECKS_CERTIFICATE_H
#include "checks/check.h"

/* A certificate starts this long before it is issued, for clients whose clocks are slow. */
#define CERTIFICATE_BACKDATING_MS HOUR_MS

/* From issue to expiry. A whole number of seconds, which is what certificates count in. */
int64_t certificate_lifetime_ms(json_t *spec);
#endif
