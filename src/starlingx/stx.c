#include "starlingx/stx.h"

#include <assert.h>
#include <stdlib.h>

#include "starlingx/probes/probes.h"

static const struct {
    const char *kind;
    stx_step *start;
} probes[] = {
    {NULL, probe_availability},       {"dc-cert", probe_certificate},
    {"firmware", probe_firmware},     {"kube-rootca", probe_kube_rootca},
    {"kubernetes", probe_kubernetes}, {"load", probe_load},
    {"patch", probe_patches},
};

struct probe_run *stx_start_probe(const struct stx_caller *caller, const char *kind, json_t *input,
                                  int64_t timeout_ms)
{
    size_t row = 0;
    while (row < ARRAY_LEN(probes) && !text_equal(probes[row].kind, kind))
        row++;
    assert(row < ARRAY_LEN(probes)); /* Or its kind would not have CHECK_THROUGH_API. */
    return stx_op_start(caller, probes[row].start, input, NULL, timeout_ms);
}

struct stx *stx_new(struct event_base *loop, struct core *core, struct file_store *files,
                    struct error *err)
{
    struct keystone *keystone = keystone_new(loop, core, err);
    if (!keystone)
        return NULL;
    struct stx *stx = NEW(struct stx);
    *stx = (struct stx){.core = core, .files = files, .keystone = keystone};
    return stx;
}

void stx_free(struct stx *stx)
{
    if (stx)
        keystone_free(stx->keystone);
    free(stx);
}
