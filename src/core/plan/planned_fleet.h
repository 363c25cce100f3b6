/* The fleet as the records of plan_fleet_file() would leave it, for looking at before they are
 * committed. No change may be applied while one exists. */
#ifndef CORE_PLAN_PLANNED_FLEET_H
#define CORE_PLAN_PLANNED_FLEET_H
#include "core/model/fleet.h"

/* A check as it would be. */
struct planned_check {
    char *name;
    struct check_spec spec; /* It has no kind if the check would be deleted. */
    struct binding *shared; /* Unless its spec differs from target to target. */
    bool changes;           /* The records change the check itself. */
};

struct planned_fleet {
    const struct fleet *present;
    struct index checks;  /* Of struct planned_check: the present ones, and the new. */
    bool changes_targets; /* A subcloud, a host or a variable changes, so any check may. */

    /* The planned specs of each section by name, with null for a deletion. Hosts go by subcloud,
     * then by name. Subclouds may be very many, so they are only an index of their records. */
    json_t *specs[SECTION_COUNT], *hosts;
    struct index subclouds;

    struct index vars; /* All of the fleet's own, each a struct entry. */
    struct fleet_values values;

    /* How far planned_fleet_advance() has come. */
    const struct batch *records;
    size_t noted;
    void *next_check;
};

/* `records` must not change while it is in use. */
struct planned_fleet *planned_fleet_new(const struct fleet *present, const struct batch *records);

/* Take in a slice of the records. The fleet can be looked at once this has returned true. */
bool planned_fleet_advance(struct planned_fleet *fleet);
void planned_fleet_free(struct planned_fleet *fleet);

/* A reference to the check's binding for a target. */
struct binding *planned_check_bind(const struct planned_check *check,
                                   const struct target_info *target);

/* A subcloud as a whole, or one of its hosts, as it would be. */
struct planned_target {
    struct target_info info;
    const struct subcloud_spec *spec; /* NULL if the subcloud would be deleted. */
    const struct subcloud *subcloud;  /* As it is now; NULL if it is new. */
    const struct host *host;          /* Likewise, and NULL for the subcloud as a whole. */
    bool is_last;                     /* Of its subcloud. */
};

/* Goes through the targets: each subcloud as a whole, and then its hosts. */
struct planned_walk;
struct planned_walk *planned_walk_new(const struct planned_fleet *fleet);
void planned_walk_free(struct planned_walk *walk);

/* The next target, which is good until the next call; NULL after the last. */
const struct planned_target *planned_walk_next(struct planned_walk *walk);
#endif
