#include "probes/command/environment.h"

#include "checks/check.h"

void command_set_environment(struct probe_context *context, json_t *source)
{
    context->env = json_object_get(source, CHECK_ENV);
    context->env_has_secret = json_get_flag(source, CHECK_HAS_SECRET);
}
