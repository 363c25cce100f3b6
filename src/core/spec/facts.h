/* Facts are what a probe saw. Most hosts of a fleet report the same facts, so audits share one copy
 * of each from a pool, where it is packed (packed.h). Nobody may change facts that are in the pool.
 */
#ifndef CORE_SPEC_FACTS_H
#define CORE_SPEC_FACTS_H
#include "base/duration.h"
#include "base/json_size.h"
#include "core/spec/packed.h"

struct facts {
    struct pooled_facts *seen; /* NULL if nothing was ever seen. */
    uint64_t input_hash;       /* What the probe was told to look at. */
    uint64_t request;          /* The probe that brought them; 0 if loaded from the store. */
    struct instant received;   /* A note may have confirmed them since: audit_facts_received(). */
};

/* A pool needs no freeing once all facts have been emptied. */
struct facts_pool {
    struct pooled_facts *by_hash;
    struct tree_cache *trees;
};

/* What is to be put in the pool. */
struct new_facts {
    json_t *value;            /* An object, which is borrowed; or NULL for none. */
    uint64_t hash, sent_hash; /* As the functions below are to give them. */
    bool concealed;
};

/* Facts of one check, to pack its others against. {0} is none; the owner releases `value`. */
struct usual_facts {
    json_t *value;
    unsigned misfits; /* How many in a row had other keys. */
};

/* Replace what was seen. */
void facts_set(struct facts *facts, struct facts_pool *pool, struct new_facts seen,
               struct usual_facts *usual);

/* These give NULL, 0 or false if nothing was ever seen. The value is borrowed until the next run of
 * the core, and may have to be unpacked. */
json_t *facts_value(const struct facts *facts);
uint64_t facts_hash(const struct facts *facts); /* The json_hash() of the value. */
/* That of the facts as the probe sent them, or 0 if it is not known. */
uint64_t facts_sent_hash(const struct facts *facts);
bool facts_are_concealed(const struct facts *facts); /* Their digests are keyed; see conceal.h. */
struct json_size facts_size(const struct facts *facts); /* Without the depth. */
#endif
