/* Keeping the host's package lists fresh, and knowing that they are.
 *
 * Nothing on a host says when all its lists were last found current: an unchanged list keeps its
 * date, and apt writes its stamps even if a source was down. So only a refresh of our own counts,
 * and the last that succeeded is noted in the state folder. */
#ifndef PROBES_UPDATES_LISTS_H
#define PROBES_UPDATES_LISTS_H
#include "probes/updates/manager.h"

/* Keep this agent's other workers from the lists, until the returned descriptor is closed. */
int lists_lock(const struct fix_context *context, struct error *err);

/* Whether they were refreshed within that time, from the sources that the host has now. */
bool lists_are_fresh(struct fix_context *context, const struct manager *manager,
                     int64_t max_age_ms);

/* This leaves part of the time until the deadline for the work that follows. */
int lists_refresh(struct fix_context *context, const struct manager *manager, struct error *err);
#endif
