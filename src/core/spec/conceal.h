/* Keeps secrets out of digests. The SHA-256 of a file would confirm a guess at the password in it,
 * so wherever a probe may see a secret, the core compares and stores keyed digests instead. */
#ifndef CORE_SPEC_CONCEAL_H
#define CORE_SPEC_CONCEAL_H
#include <jansson.h>

#include "base/digest.h"

/* A new reference to `value`, in which each text named "sha256" is replaced by its keyed digest. */
json_t *conceal_digests(json_t *value, const struct digest_key *key);

/* A new reference to concealed facts, in which each digest that `spec` has too is plain again. A
 * fix then sees which files are right already. */
json_t *reveal_digests(json_t *facts, json_t *spec, const struct digest_key *key);
#endif
