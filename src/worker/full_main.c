/* muster-worker-full: takes over each task that muster-worker cannot do. */
#include "worker/serve.h"

int main(int argc, char **argv)
{
    const struct worker_variant full = {.is_full = true, .run_network_probe = probe_run_blocking};
    json_setup();
    return serve_agent(&full, argc, argv);
}
