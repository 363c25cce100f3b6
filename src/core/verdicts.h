/* A subcloud's last conclusive verdicts and its alarms, as one record. They are stored so that a
 * restart, which proves nothing about any host, raises and clears nothing. */
#ifndef CORE_VERDICTS_H
#define CORE_VERDICTS_H
#include "core/fleet.h"

/* The last part of its key, which sorts after the hosts that it speaks of. */
#define VERDICTS_NAME "verdicts"

void verdicts_save(struct unsaved *unsaved, struct batch *batch);
void verdicts_load(struct core *core, struct subcloud *subcloud, json_t *record);

/* Changes when the record would, apart from its alarms. */
uint64_t verdicts_fingerprint(const struct subcloud *subcloud);
#endif
