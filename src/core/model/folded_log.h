/* The lines that the core writes to the controller's log. They fold: the first line of a topic
 * is written at once, and the rest of that minute become one line with a count. So one
 * failing check cannot flood the log. */
#ifndef CORE_MODEL_FOLDED_LOG_H
#define CORE_MODEL_FOLDED_LOG_H
#include "base/error.h"

struct core;

/* Write a log line. A NULL topic never folds; any other must come from a bounded set. */
void log_folded(struct core *core, bool warning, const char *topic, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Drop the lines that are still being kept back. */
void log_folds_fini(struct core *core);
#endif
