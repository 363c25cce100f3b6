/* The commands of an in-memory host: true, false, echo, sleep, and `sh -c` of those and `exit`,
 * joined by ; or &&. Nothing is executed and no time passes. */
#ifndef SWARM_SHELL_H
#define SWARM_SHELL_H
#include "base/json.h"

struct shell_run {
    int status;
    int64_t slept_ms;
    struct buf output; /* The caller's to free, whatever the outcome. */
};

/* Add the effect of `argv` to a zeroed `run`. Fails for any other command. */
int shell_emulate(const json_t *argv, struct shell_run *run, struct error *err);
#endif
