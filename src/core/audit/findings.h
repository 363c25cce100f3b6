/* Which audits have something wrong with them, sorted for the alarms that they call for. With that,
 * an alarm is worded from one audit, however many hosts and checks its subcloud has, and an audit
 * that is well takes no memory here. Like a rollup, a finding is derived from its audits alone. */
#ifndef CORE_AUDIT_FINDINGS_H
#define CORE_AUDIT_FINDINGS_H
#include "core/model/fleet.h"

/* A bit for each `enum symptom` that the audit has. */
unsigned audit_symptoms(const struct audit *audit);

/* File the audit under its present symptoms, and have its alarms worked out again. Call this after
 * each change to anything that they follow from, or are worded from. */
void findings_follow_audit(struct core *core, struct audit *audit);

/* The audit is about to be freed. */
void findings_forget_audit(struct core *core, struct audit *audit);

/* A step of an enforced check has changed on this target, and with it perhaps an alarm. */
void findings_follow_step(struct core *core, const struct target *target);

/* The audit that speaks for all that have the symptom: the subcloud's own, or else that of the
 * first host. NULL if there is none. */
const struct audit *finding_first_audit(const struct finding *finding, enum symptom symptom);

/* The subcloud's finding for that check, which is made if there is none. */
struct finding *finding_for(struct subcloud *subcloud, const char *check);

/* It must have no alarms. */
void finding_free(struct core *core, struct finding *finding);
#endif
