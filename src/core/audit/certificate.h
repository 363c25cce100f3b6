/* The dates of an audit that looks at a certificate: when the certificate expires, and whether
 * the verdict has to wait because the controller's clock is not trusted. */
#ifndef CORE_AUDIT_CERTIFICATE_H
#define CORE_AUDIT_CERTIFICATE_H
#include "core/model/fleet.h"

/* What the facts would say if the time that contradicts our clock were right. */
struct rival_verdict {
    bool exists; /* Our clock is not trusted, and the facts hold a date. */
    struct verdict verdict;
};

/* Call before status_update(). Sets `awaits_clock` if the two times give different verdicts. */
void certificate_weigh_clock(const struct core *core, struct audit *audit,
                             struct rival_verdict *rival);

/* Call after status_update(), with what that gave. Sets the audit's expiry, and may bring
 * `status_holds_until_ms` forward. */
void certificate_follow_status(const struct core *core, struct audit *audit, enum cause cause,
                               const struct verdict *verdict, const struct rival_verdict *rival);

/* Set the date of expiry from facts that have just been loaded. */
void certificate_recall_date(struct audit *audit);

/* Whether the certificate cannot be renewed while its target is offline. */
bool certificate_expires_offline(const struct audit *audit);
#endif
