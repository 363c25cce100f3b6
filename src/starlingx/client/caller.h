/* Says which subcloud an operation is for, where it runs, and who hears of its end. */
#ifndef STARLINGX_CLIENT_CALLER_H
#define STARLINGX_CLIENT_CALLER_H
#include "probes/net/probe_run.h"

struct stx_caller {
    struct stx *stx;
    struct network *network;
    const char *subcloud;
    probe_run_done *done;
    void *context;
};
#endif
