/* muster-worker: runs one probe or fix for the agent. */
#include "probes/patch/damage.h"
#include "worker/serve.h"

/* None of these may need libcurl or libarchive. */
static const struct probe *find_light(const char *kind)
{
    static const struct probe patch_audit = {
        .kind = "patch", .watch = patch_watch, .look = patch_look};
    static const struct probe *const probes[] = {&command_probe, &file_probe, &package_probe,
                                                 &patch_audit, &service_probe};
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        if (text_equal(probes[i]->kind, kind))
            return probes[i];
    }
    return NULL;
}

int main(int argc, char **argv)
{
    return serve_agent(&(struct repertoire){.find = find_light}, argc, argv);
}
