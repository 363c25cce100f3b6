/* muster cert: what expires when, and whom clients should trust. */
#ifndef CLI_COMMANDS_CERT_H
#define CLI_COMMANDS_CERT_H
#include "cli/frame/command.h"

extern const struct command cert_commands[];
#endif
