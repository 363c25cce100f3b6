/* The controller's root certificates and their keys, as its data folder keeps them:
 *   ca.pem   what agents and HTTPS clients are to trust, the root that signs first
 *   ca.key   that root's key
 *   ca.json  from the first rotation on, all of `struct roots`. Each step replaces it whole, and
 *            the other two are then made from it, so a crash leaves one step or the next */
#ifndef CONTROLLER_ROOTS_H
#define CONTROLLER_ROOTS_H
#include "core/rotation.h"
#include "sys/pki.h"

#define ROOTS_REMEMBERED_MAX 12 /* Their lineage must fit in TLS_CHAIN_BYTES_MAX. */

struct root_pair {
    X509 *certificate;
    EVP_PKEY *key;
};

struct roots {
    enum rotation_phase phase;
    bool compromised;      /* Of the latest rotation. */
    int64_t since_wall_ms; /* When the phase began; 0 before any rotation. */

    struct root_pair current; /* The one that signs. */
    struct root_pair next;    /* Only in ROTATION_TRUST. */
    X509 *previous;           /* Only in ROTATION_REISSUE, and not if compromised. */

    /* For each former root, newest first: its successor's certificate as it signed that, then its
     * own. */
    STACK_OF(X509) * lineage;
};

/* Load them, or make the first (`may_create`). Call roots_fini() whatever the outcome. */
int roots_load(struct roots *roots, const char *folder, bool may_create, struct error *err);
void roots_fini(struct roots *roots);

/* Begin a rotation, in place of any that is under way; or begin its next phase. Each is saved
 * before it takes effect, and on failure nothing changes. Call roots_publish() next. */
int roots_begin(struct roots *roots, const char *folder, bool compromised, struct error *err);
int roots_advance(struct roots *roots, const char *folder, struct error *err);

/* Bring ca.pem and ca.key up to date. */
int roots_publish(const struct roots *roots, const char *folder, struct error *err);

X509 *roots_companion(const struct roots *roots);   /* What is trusted beside `current`, or NULL. */
char *roots_trusted_pem(const struct roots *roots); /* To be freed. */
#endif
