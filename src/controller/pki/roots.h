/* The controller's root certificates and their keys. They are one record, which each step of a
 * rotation replaces whole, so a crash leaves one step or the next. */
#ifndef CONTROLLER_PKI_ROOTS_H
#define CONTROLLER_PKI_ROOTS_H
#include "pure/rotation.h"
#include "sys/pki.h"

#define ROOTS_KEY "authority/roots"

/* How many former roots still lead to the current one: their lineage must fit in
 * TLS_CHAIN_BYTES_MAX. Whoever knows only an older root needs a new token or ca.pem. */
#define FORMER_ROOTS_MAX 12

struct root_pair {
    X509 *certificate;
    EVP_PKEY *key;
};

enum root_use { ROOT_FOR_AGENTS, ROOT_FOR_SERVICES };

int root_pair_make(struct root_pair *pair, enum root_use use, struct error *err);
json_t *root_pair_json(const struct root_pair *pair);
int root_pair_read(struct root_pair *pair, const json_t *json, struct error *err);
void root_pair_fini(struct root_pair *pair); /* Call it after a failure too. */

struct roots {
    json_t *record;
    enum rotation_phase phase;
    bool compromised;      /* Whether the latest rotation was for a stolen key. */
    int64_t since_wall_ms; /* When the phase began; 0 before any rotation. */

    struct root_pair current; /* The root that signs. */
    struct root_pair next;    /* Only in ROTATION_TRUST. */
    X509 *previous;           /* Only in ROTATION_REISSUE, and not if compromised. */

    /* For each former root, newest first: its successor's certificate as it signed that, then its
     * own. */
    STACK_OF(X509) * lineage;
};

/* Read the roots from their record, to which they keep a reference. Call roots_fini() whatever the
 * outcome. */
int roots_read(struct roots *roots, json_t *record, struct error *err);
void roots_fini(struct roots *roots);

/* Each returns a new record: the very first; one that begins a rotation, in place of any that is
 * under way; and one that begins the rotation's next phase. */
json_t *roots_create_record(struct error *err);
json_t *roots_rotation_record(const struct roots *roots, bool compromised, struct error *err);
json_t *roots_next_phase_record(const struct roots *roots, struct error *err);

X509 *

/* The root that is trusted beside `current`, or NULL. */
roots_also_trusted(const struct roots *roots);

char *roots_trusted_pem(const struct roots *roots); /* To be freed. */
#endif
