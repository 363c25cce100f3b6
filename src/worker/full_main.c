/* muster-worker-full: takes over each task that muster-worker cannot do. */
#include "worker/serve.h"

int main(int argc, char **argv)
{
    const struct repertoire everything = {
        .find = probe_find, .inquire = inquiry_run, .recover = probes_recover, .is_full = true};
    return serve_agent(&everything, argc, argv);
}
