#include "checks/judge.h"

#include <stdio.h>
#include <string.h>

static void add_part(char *list, size_t size, const char *part)
{
    size_t used = strlen(list);
    snprintf(list + used, size - used, "%s%s", used ? ", " : "", part);
}

void verdict_add_expected_seen(struct verdict *verdict, const char *expected, const char *seen)
{
    add_part(verdict->expected, sizeof(verdict->expected), expected);
    add_part(verdict->seen, sizeof(verdict->seen), seen);
}

void verdict_garbled(struct verdict *verdict)
{
    verdict_give(verdict, STATUS_UNKNOWN, "the agent's answer makes no sense for this check");
}
