/* muster-agent: joins the link to the prober and the fixer. */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H
#include <stdbool.h>

#include "base/error.h"
#include "probes/saved/expiry.h"

struct agent_options {
    const char *state;
    const char *root;
    bool read_only;
    const char *reboot_command; /* Or NULL. */
    struct saved_limits saved_limits;

    /* For a join; each may be NULL. */
    const char *token;
    const char *subcloud;
    const char *host;
};

/* Run until a signal asks it to stop (0), or until there is no use in going on (-1). */
int agent_run(const struct agent_options *options, struct error *err);
#endif
