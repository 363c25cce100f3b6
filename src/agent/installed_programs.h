/* Whether Muster's programs, as they are on the disk now, still start. A step may break them, or a
 * library below them, while the running agent goes on as if all were well. The host would then be
 * lost at its next boot, long after the step was kept. */
#ifndef AGENT_INSTALLED_PROGRAMS_H
#define AGENT_INSTALLED_PROGRAMS_H
#include "base/json.h"

/* These are borrowed paths. The full worker lies beside the worker. */
struct installed_programs {
    const char *agent; /* Or NULL if it is not known. */
    const char *worker;
};

/* Run each with --version, unless it has started before and neither it, its libraries nor the
 * loader's settings have changed since. `started` remembers that; it begins as an empty object.
 * This blocks. */
int installed_programs_check(const struct installed_programs *programs, json_t *started,
                             struct error *err);
#endif
