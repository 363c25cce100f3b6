/* What an operator should know before a rollout starts, though it is no reason to refuse it. */
#ifndef CORE_DRAFT_WARNINGS_H
#define CORE_DRAFT_WARNINGS_H
#include "core/model/rollout.h"

/* A new list of sentences about a finished draft. */
json_t *draft_warnings(const struct core *core, const struct rollout *draft);
#endif
