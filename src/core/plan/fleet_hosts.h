/* The part of applying a fleet file that plans the `hosts` of its subclouds. */
#ifndef CORE_PLAN_FLEET_HOSTS_H
#define CORE_PLAN_FLEET_HOSTS_H
#include "core/model/fleet.h"
#include "core/plan/report.h"
#include "core/record/change.h"

/* The caller fills in the members up to `report`, which it keeps owning, and zeroes the rest. */
struct hosts_plan {
    const struct fleet *fleet;
    const struct fleet_file *file;
    bool prune;
    struct batch *batch;
    struct report *report;

    void *next_subcloud; /* In file->hosts, once `has_begun`. */
    bool has_begun;

    /* The subcloud in hand, while `groups` is set. */
    const char *name;
    const struct subcloud *old; /* Or NULL. */
    json_t *written;            /* Specs, by the file's spelling of each name. */
    json_t *groups;             /* See host_spellings_group(). */
    void *next_host;            /* In `groups`. */
    size_t added;
};

/* Write the records of a slice of the hosts. Returns PLAN_UNFINISHED until all are done. */
int hosts_plan_advance(struct hosts_plan *p, struct error *err);
void hosts_plan_fini(struct hosts_plan *p);
#endif
