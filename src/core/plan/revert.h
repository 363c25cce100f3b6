/* Going back to an earlier revision. The first change of an entry after that revision holds, as
 * its `before`, what the entry was then. Those values make a fleet file, which is planned as any
 * other is. */
#ifndef CORE_PLAN_REVERT_H
#define CORE_PLAN_REVERT_H
#include "core/record/change.h"
#include "core/spec/fleet_file.h"

/* Fold one record of history's values (record/history.h) into the object `earlier`. Give it each
 * part of each later revision, oldest first. This and the next are safe on any thread. */
void revert_gather(json_t *earlier, json_t *part);

/* The fleet file, for plan_fleet_file(), that takes the fleet back to just after `revision`. */
struct fleet_file *fleet_file_for_revert(json_t *earlier, uint64_t revision);

/* Fail with ERROR_CONFLICT if a user has changed anything since the fleet's revision was `read_at`,
 * since the history that was read then lacks that. */
int revert_check_current(const struct core *core, uint64_t read_at, struct error *err);
#endif
