/* The spec and the facts of the kind `service`, which service.c describes. */
#ifndef CHECKS_SERVICE_H
#define CHECKS_SERVICE_H
#include "base/json.h"

/* Whether a spec, or a probe's input, has `running: false`. */
bool service_must_stop(json_t *spec);

/* These take the word of `systemctl is-enabled`. A unit that others start, such as a static one, is
 * neither enabled nor disabled. */
bool unit_file_meets(const char *state, bool enabled);

/* Why systemctl can neither enable nor disable such a unit, and what to do about it; or NULL. */
const char *unit_file_obstacle(const char *state);
#endif
