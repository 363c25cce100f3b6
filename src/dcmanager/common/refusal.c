#include "dcmanager/common/refusal.h"

#include <string.h>

const char *dc_refusal_for(const struct dc_refusal *refusals, const char *path)
{
    while (refusals->word && !strstr(path, refusals->word))
        refusals++;
    return refusals->why;
}
