/* Checks and policies name each other, in `needs`, `enforce` and `gates`. A fleet file may hold
 * only some of them, so those names are tested against the fleet as the file would leave it. */
#ifndef CORE_PLAN_REFERENCES_H
#define CORE_PLAN_REFERENCES_H
#include "core/model/fleet.h"
#include "core/spec/fleet_file.h"

/* Refuse an unknown name, a circle of `needs`, and a check that its policy cannot enforce.
 * err->pointer leads to the key at fault. What is merely unwise is added to `warnings`, as
 * sentences. */
int references_validate(const struct fleet *fleet, const struct fleet_file *file, bool prune,
                        json_t *warnings, struct error *err);
#endif
