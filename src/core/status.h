/* How the rest of the core reaches rule 0. Adapters use audit_explain(). */
#ifndef CORE_STATUS_H
#define CORE_STATUS_H
#include "core/audit.h"

/* Count a new audit, as unknown, in its subcloud's and the fleet's totals; and take it out. */
void status_enter(struct core *core, struct audit *audit);
void status_leave(struct core *core, struct audit *audit);

/* Derive the status anew, and with a conclusive one the expiry. Returns when time alone will next
 * change it, or NEVER. */
int64_t status_update(struct core *core, struct audit *audit);

/* What the present facts would say under another binding. */
enum status status_foresee(const struct audit *audit, const struct binding *binding,
                           struct instant now);

/* Set `expires_wall_ms` from facts that have just been loaded. */
void status_recall_date(struct audit *audit);
#endif
