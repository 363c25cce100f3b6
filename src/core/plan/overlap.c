#include "core/plan/overlap.h"

#include <stdlib.h>
#include <string.h>

#include "core/spec/owned.h"

/* Two things can be the same, or one within the other, only if the stem of one begins that of the
 * other. In order of stem, those that may meet a claim follow it at once. */
struct claim {
    char *stem;   /* The thing, up to its first variable. */
    bool is_open; /* It may cover more than its stem: it has a variable, or is a folder. */
    struct owner *owner;
};

static int compare_claims(const void *a, const void *b)
{
    return strcmp(((const struct claim *)a)->stem, ((const struct claim *)b)->stem);
}

static void add_claims(struct overlaps *overlaps, struct owner *owner)
{
    for (size_t i = 0; i < json_array_size(owner->things); i++) {
        const char *thing = json_string_value(json_array_get(owner->things, i));
        const char *variable = strstr(thing, "${");
        overlaps->claims[overlaps->claim_count++] = (struct claim){
            .stem = xstrndup(thing, variable ? (size_t)(variable - thing) : strlen(thing)),
            .is_open = variable || owner->check->spec.kind->dictates_within,
            .owner = owner};
    }
}

void overlaps_init(struct overlaps *overlaps, const struct planned_fleet *fleet)
{
    size_t things = 0;
    *overlaps = (struct overlaps){0};
    INDEX_FOREACH(const struct planned_check, check, &fleet->checks) {
        if (!check->spec.kind || !check->spec.kind->owned_keys)
            continue;
        struct owner *owner = NEW(struct owner);
        *owner = (struct owner){.name = check->name,
                                .check = check,
                                .things = owned_things(check->spec.kind, check->spec.json)};
        index_add(&overlaps->owners, owner);
        things += json_array_size(owner->things);
    }
    overlaps->claims = xcalloc(things + 1, sizeof(struct claim));
    INDEX_FOREACH(struct owner, owner, &overlaps->owners)
        add_claims(overlaps, owner);
    qsort(overlaps->claims, overlaps->claim_count, sizeof(struct claim), compare_claims);
}

void overlaps_fini(struct overlaps *overlaps)
{
    for (size_t i = 0; i < overlaps->claim_count; i++)
        free(overlaps->claims[i].stem);
    free(overlaps->claims);
    INDEX_FOREACH(struct owner, owner, &overlaps->owners) {
        json_decref(owner->things);
        index_fini(&owner->earlier);
        free(owner);
    }
    index_fini(&overlaps->owners);
}

static bool may_cover_any(const struct owner *owner, const struct owner *other)
{
    for (size_t i = 0; i < json_array_size(other->things); i++) {
        if (owned_may_cover(owner->check->spec.kind, owner->things,
                            json_string_value(json_array_get(other->things, i))))
            return true;
    }
    return false;
}

static bool may_overlap(const struct owner *a, const struct owner *b)
{
    return a != b &&
           (may_cover_any(a, b) || (b->check->spec.kind->dictates_within && may_cover_any(b, a)));
}

static bool reaches(const struct claim *claim, const struct claim *later)
{
    return claim->is_open ? text_starts_with(later->stem, claim->stem)
                          : text_equal(later->stem, claim->stem);
}

bool overlaps_next(struct overlaps *overlaps, struct owner **first, struct owner **second)
{
    *first = *second = NULL;
    if (overlaps->one >= overlaps->claim_count)
        return false;
    const struct claim *one = &overlaps->claims[overlaps->one];
    const struct claim *other = &overlaps->claims[++overlaps->other];
    if (overlaps->other == overlaps->claim_count || !reaches(one, other)) {
        overlaps->other = ++overlaps->one;
    } else if (may_overlap(one->owner, other->owner)) {
        bool in_order = strcmp(one->owner->name, other->owner->name) < 0;
        *first = in_order ? one->owner : other->owner;
        *second = in_order ? other->owner : one->owner;
    }
    return true;
}
