/* Whether a unit starts at boot, and changing that, through systemctl. */
#ifndef PROBES_SERVICE_ENABLE_H
#define PROBES_SERVICE_ENABLE_H
#include "probes/frame/probe.h"
#include "probes/service/state.h"

struct unit_file {
    const char *name;    /* Borrowed. The unit's own, if it was asked for by an alias. */
    bool by_alias;       /* It was. */
    struct phrase state; /* The word of `systemctl is-enabled`, or "not-found". */
};

/* `state` is what service_find() has just said of the unit. */
int service_find_unit_file(const struct probe_context *context, const char *unit,
                           const struct service_state *state, struct unit_file *file,
                           struct error *err);

/* Returns 1 if the unit must be changed to be `enabled` or not, 0 if it is so already, and -1 if it
 * cannot be. */
int service_plan_enabling(const struct unit_file *file, bool enabled, struct error *err);

/* This neither starts nor stops the unit. */
int service_set_enabled(struct fix_context *context, const char *name, bool enabled,
                        struct error *err);

/* Watch the links by which most units are enabled or masked. */
void service_watch_enabling(const char *unit, struct watch_list *watches);
#endif
