/* A subcloud's StarlingX release, and which service patches it: sw-patch, or its successor USM. */
#ifndef STARLINGX_SERVICES_RELEASE_H
#define STARLINGX_SERVICES_RELEASE_H
#include "starlingx/client/operation.h"

/* The release in the reply to sysinv's /v1/isystems, borrowed. NULL means that the operation has
 * failed. */
const char *release_in_reply(struct stx_op *op);

bool release_has_usm(const char *release);

/* Find out which service patches the subcloud. From `next` on, patch_service_is_usm() tells. */
void patch_service_find(struct stx_op *op, stx_step *next);
bool patch_service_is_usm(const struct stx_op *op);
#endif
