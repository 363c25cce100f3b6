/* A subcloud's last conclusive health and its alarms, as one record. They are stored so that a
 * restart, which proves nothing about any host, raises and clears nothing. */
#ifndef CORE_HEALTH_HEALTH_RECORD_H
#define CORE_HEALTH_HEALTH_RECORD_H
#include "core/model/fleet.h"

/* Write the record, as the `save` of the subcloud's struct unsaved; and read it at start-up. */
void health_record_save(struct unsaved *unsaved, struct batch *batch);
void health_record_load(struct core *core, struct subcloud *subcloud, json_t *record);

/* A hash that changes whenever the record would, apart from its alarms. */
uint64_t health_record_hash(const struct subcloud *subcloud);
#endif
