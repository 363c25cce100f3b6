/* The last conclusive health and the alarms of a subcloud, of each of its hosts and of each of its
 * findings, as a record for each. They are stored so that a restart, which proves nothing about any
 * host, raises and clears nothing.
 *
 * Earlier releases stored all that in the subcloud's record. Such a record is read, and then
 * replaced by the separate ones in one batch. */
#ifndef CORE_HEALTH_HEALTH_RECORD_H
#define CORE_HEALTH_HEALTH_RECORD_H
#include "core/model/fleet.h"

/* Write a record, as the `save` of its owner's struct unsaved. */
void subcloud_record_save(struct unsaved *unsaved, struct batch *batch);
void host_record_save(struct unsaved *unsaved, struct batch *batch);

/* Have the finding's record written, or deleted if it has no alarms. */
void finding_record_update(struct core *core, struct finding *finding);

/* Write the records of the subcloud and of all that is in it. */
void health_records_save(const struct subcloud *subcloud, struct batch *batch);

/* Read them at start-up. */
void subcloud_record_load(struct core *core, struct subcloud *subcloud, json_t *record);
void host_record_load(struct core *core, struct host *host, json_t *record);
void finding_record_load(struct core *core, struct subcloud *subcloud, const char *check,
                         json_t *record);

/* Numbers that change with the verdicts in a record. Whoever changes the rest has it saved. */
unsigned subcloud_record_flags(const struct subcloud *subcloud);
uint64_t host_record_hash(const struct host *host);
#endif
