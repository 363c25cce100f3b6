/* What the probe and the fix of the kind `updates` both start with: fresh lists, and the updates
 * that are pending by them. */
#ifndef PROBES_UPDATES_SURVEY_H
#define PROBES_UPDATES_SURVEY_H
#include "probes/updates/manager.h"

struct survey {
    const struct manager *manager;
    struct pending pending;
    struct error doubt; /* Why more may be pending. Its text is empty if nothing can be. */
};

/* A probe refreshes the lists once they are older than the input's `max_age`, and a fix always
 * tries to. survey_fini() is due even after a failure. */
int survey_take(struct fix_context *context, json_t *input, struct survey *survey,
                struct error *err);
void survey_fini(struct survey *survey);
#endif
