/* Turning records into the fleet in memory. A start and a committed change take this same path, so
 * what is in memory is always what a restart would find. */
#ifndef CORE_APPLY_APPLY_H
#define CORE_APPLY_APPLY_H
#include "base/json.h"

struct core;

void apply_init(struct core *core);
void apply_fini(struct core *core);

/* Apply one record; a NULL body deletes. The record must have passed record_check(). */
void apply_record(struct core *core, const char *key, json_t *body);

/* Have a slice of the subclouds follow the checks and groups that have changed, or their own new
 * specs. Call it after a change's records, until it returns true. */
bool apply_sweep(struct core *core);

/* End the sweep, and free the deleted checks and groups. Call it instead of apply_sweep() if no
 * subcloud has anything to follow. */
void apply_end_sweep(struct core *core);
#endif
