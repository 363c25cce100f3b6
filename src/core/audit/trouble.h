/* Changing an audit's struct audit_trouble, which exists only while it holds something. */
#ifndef CORE_AUDIT_TROUBLE_H
#define CORE_AUDIT_TROUBLE_H
#include "core/model/audit.h"

/* The audit's, which is made if need be. The caller must put something in it. */
struct audit_trouble *trouble_of(struct audit *audit);

void trouble_clear_failure(struct audit *audit);
void trouble_clear_failed_fixes(struct audit *audit);
void trouble_set_failing(struct audit *audit, const char *why); /* NULL clears it. */
#endif
