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

char *path_tidy(const char *path)
{
    char *tidy = xstrdup(path), *end = tidy;
    for (const char *at = path; *at; at++) {
        if (at[0] == '/' && at[1] == '.' && (at[2] == '/' || !at[2]))
            at++;
        else if (at[0] != '/' || (at[1] && at[1] != '/'))
            *end++ = *at;
    }
    if (end > tidy)
        *end = '\0';
    return tidy;
}
