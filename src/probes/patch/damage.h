/* Comparing the records of records.h with what is really on the host. */
#ifndef PROBES_PATCH_DAMAGE_H
#define PROBES_PATCH_DAMAGE_H
#include "probes/frame/probe.h"

/* {ID: detail} for each patch that is damaged. Hashes are kept in the agent's state folder, so a
 * file is read again only when it may have changed, and an audit that runs out of time leaves the
 * next one less to do. */
json_t *patch_find_damage(const struct probe_context *context, json_t *records, struct error *err);
#endif
