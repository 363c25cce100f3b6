/* muster host: the machines of a subcloud. */
#ifndef CLI_COMMANDS_HOST_H
#define CLI_COMMANDS_HOST_H
#include "cli/frame/resource.h"

extern const struct command host_commands[];

/* The host that the call's first argument names. Returns 0, or what the command should return. */
int host_locate(const struct call *call, struct api_object *object);
#endif
