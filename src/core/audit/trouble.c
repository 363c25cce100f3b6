#include "core/audit/trouble.h"

#include <stdlib.h>

struct audit_trouble *trouble_of(struct audit *audit)
{
    if (!audit->trouble)
        audit->trouble = NEW(struct audit_trouble);
    return audit->trouble;
}

static void free_if_empty(struct audit *audit)
{
    struct audit_trouble *trouble = audit->trouble;
    if (trouble->failure.count > 0 || trouble->failing || trouble->failed_fixes)
        return;
    free(trouble);
    audit->trouble = NULL;
}

void trouble_clear_failure(struct audit *audit)
{
    if (!audit->trouble)
        return;
    free(audit->trouble->failure.class);
    free(audit->trouble->failure.text);
    audit->trouble->failure = (struct failure){0};
    free_if_empty(audit);
}

void trouble_clear_failed_fixes(struct audit *audit)
{
    if (!audit->trouble || !audit->trouble->failed_fixes)
        return;
    free(audit->trouble->failed_fixes->last);
    free(audit->trouble->failed_fixes);
    audit->trouble->failed_fixes = NULL;
    free_if_empty(audit);
}

void trouble_set_failing(struct audit *audit, const char *why)
{
    if (!audit->trouble && !why)
        return;
    xstrset(&trouble_of(audit)->failing, why);
    free_if_empty(audit);
}
