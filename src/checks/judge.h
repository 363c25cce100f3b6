/* What the judges of all kinds share for writing a verdict. */
#ifndef CHECKS_JUDGE_H
#define CHECKS_JUDGE_H
#include "checks/check.h"

/* Add one more part to what was expected and what was seen. */
void verdict_add_expected_seen(struct verdict *verdict, const char *expected, const char *seen);

/* For facts that no probe of this kind would send. */
void verdict_garbled(struct verdict *verdict);
#endif
