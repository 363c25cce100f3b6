/* Comparing the records of patch_records.h with what is really on the host. */
#ifndef PROBES_PATCH_DAMAGE_H
#define PROBES_PATCH_DAMAGE_H
#include "probes/frame/probe.h"

/* {ID: detail} for each patch that is damaged. Hashes are kept in the agent's state folder, so a
 * file is read again only when it may have changed, and an audit that runs out of time leaves the
 * next one less to do. */
json_t *patch_find_damage(const struct probe_context *context, json_t *records, struct error *err);

/* The half of patch_probe that only looks, and so needs no libarchive. */
void patch_watch(json_t *input, struct trail *trail);
json_t *patch_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
