#include "checks/check.h"

#include <stdio.h>

const char *const status_names[] = {"in-sync", "unknown", "out-of-sync", NULL};

void verdict_give(struct verdict *verdict, enum status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(verdict->reason, sizeof(verdict->reason), format, args);
    va_end(args);
    verdict->status = status;
}
