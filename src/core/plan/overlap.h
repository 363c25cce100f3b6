/* Which pairs of planned checks may dictate the same thing on some host, going by how their things
 * were written. Only those pairs can clash (clash.h). */
#ifndef CORE_PLAN_OVERLAP_H
#define CORE_PLAN_OVERLAP_H
#include "core/plan/planned_fleet.h"

/* A check that dictates the state of something. */
struct owner {
    const char *name;
    const struct planned_check *check;
    json_t *things;          /* As they were written. */
    struct index earlier;    /* The owners before it that it may overlap; the caller fills it. */
    struct binding *binding; /* For the target in hand, if it applies to that. */
};

struct overlaps {
    struct index owners;

    /* The search. Each thing is a claim, and the claims are sorted by how they begin. */
    struct claim *claims;
    size_t claim_count, one, other;
};

void overlaps_init(struct overlaps *overlaps, const struct planned_fleet *fleet);
void overlaps_fini(struct overlaps *overlaps);

/* Look at one more pair, and return false if there is none. If the two may overlap, *first and
 * *second are set to them in order of name; else to NULL. A pair may come more than once. */
bool overlaps_next(struct overlaps *overlaps, struct owner **first, struct owner **second);
#endif
