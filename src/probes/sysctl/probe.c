#include "probes/sysctl/probe.h"

#include <stdlib.h>

#include "checks/sysctl.h"
#include "probes/sysctl/running.h"
#include "probes/sysctl/stored.h"

json_t *sysctl_look(const struct probe_context *context, json_t *input, struct error *err)
{
    const char *name = json_get_text_or(input, "name", "");
    if (sysctl_name_check(name, err) < 0)
        return NULL;
    char *running = sysctl_running_read(&context->root, name, err);
    if (!running && err->kind != ERROR_NOT_FOUND)
        return NULL;
    json_t *stored = sysctl_stored_read(&context->root, context->batch, name, err);
    json_t *facts =
        stored ? json_pack("{so so}", "running", json_text(running), "stored", stored) : NULL;
    free(running);
    return facts;
}
