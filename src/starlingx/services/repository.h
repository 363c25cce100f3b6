/* A subcloud's own repository of patches, as sw-patch and USM list it. The probe and the fix read
 * it alike. "Rows" are {ID: row}; facts are those of checks/patch.h. */
#ifndef STARLINGX_SERVICES_REPOSITORY_H
#define STARLINGX_SERVICES_REPOSITORY_H
#include "starlingx/client/operation.h"

#define SW_PATCH_QUERY_PATH "/v1/query"
#define USM_RELEASES_PATH "/v1/release"
#define USM_DEPLOY_PATH "/v1/deploy"

/* The rows in the reply to a GET of the first two paths. They are left in the operation's notes, as
 * "rows", and are borrowed from there. NULL means that the operation has failed. */
json_t *sw_patch_take_rows(struct stx_op *op);
json_t *usm_take_rows(struct stx_op *op);

/* `release` is that of the active load. */
NEVER_NULL json_t *sw_patch_facts(json_t *rows, const char *release);
NEVER_NULL json_t *usm_facts(json_t *rows);

/* USM's versions are RELEASE.PATCH, as in 24.09.1. */
bool usm_is_same_release(const char *version, const char *other);

/* Whether the row has a higher version than the other, which may be NULL. */
bool usm_is_later(json_t *row, json_t *other);

/* Whether the hosts run that release or patch, or a part of it. */
bool usm_is_deployed(json_t *row);
#endif
