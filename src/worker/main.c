/* muster-worker: runs one probe or fix for the agent. */
#include "worker/serve.h"

int main(int argc, char **argv)
{
    return serve_agent(&(struct worker_variant){.is_full = false}, argc, argv);
}
