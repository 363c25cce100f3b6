/* What is stored of an audit: its last facts and its last conclusive status. They let a restart
 * show what was last known, and keep the alarms. */
#ifndef CORE_AUDIT_AUDIT_RECORD_H
#define CORE_AUDIT_AUDIT_RECORD_H
#include "core/model/fleet.h"

/* The key of one of the audit's records; `what` is FACTS_NAME or RESTORE_BAR_NAME. To be freed. */
char *audit_key(const struct audit *audit, const char *what);

/* Add the audit's record to the batch. This is the `save` of its struct unsaved. */
void audit_save(struct unsaved *unsaved, struct batch *batch);

/* Take in that record at start-up. */
void audit_load(struct core *core, struct audit *audit, json_t *record);

/* Replace what the audit's probe saw, concealed if its binding asks for that. Accepts NULL. */
void audit_set_facts(struct core *core, struct audit *audit, json_t *value);

/* Key the digests in the audit's facts, if its binding asks for that and they are not keyed yet.
 * Returns whether it did. */
bool audit_conceal_facts(struct core *core, struct audit *audit);
#endif
