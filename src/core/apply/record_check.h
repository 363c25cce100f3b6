/* Which records the core can take in. A change is checked before it is committed, and each stored
 * record is checked in the same way at a start. So no change can store what stops the next
 * start. */
#ifndef CORE_APPLY_RECORD_CHECK_H
#define CORE_APPLY_RECORD_CHECK_H
#include "core/record/record.h"

#define KEY_PARTS_MAX 6 /* As in subcloud/S/host/H/facts/C. A key with more is unknown. */

struct core;

/* The order matters: the types from RECORD_SUBCLOUD to RECORD_HOST_AUDIT lie under a subcloud's
 * key, and the last three of those under a host's. */
enum record_type {
    RECORD_UNKNOWN,
    RECORD_META,
    RECORD_GROUP,
    RECORD_CHECK,
    RECORD_EVENT,
    RECORD_ENTRY, /* One of those that model/fleet.h lists. */
    RECORD_SUBCLOUD,
    RECORD_ORIGIN, /* Which join token created a subcloud. */
    RECORD_HEALTH,
    RECORD_FINDING,
    RECORD_SUBCLOUD_AUDIT,
    RECORD_HOST,
    RECORD_HOST_HEALTH,
    RECORD_HOST_AUDIT,
    RECORD_ROLLOUT,
    RECORD_STEP,
};

/* A key, split at each '/'. */
struct record_key {
    enum record_type type;
    const char *whole; /* Borrowed. */
    char *parts[KEY_PARTS_MAX + 1];
    size_t count;
};

/* Split a key and find its type, which may be RECORD_UNKNOWN. End it with record_key_fini(). */
struct record_key record_key_read(const char *whole);

void record_key_fini(struct record_key *key);

/* Fail unless apply_record() can take this record now: it is known, readable and has its owners. */
int record_check(const struct core *core, const char *key, json_t *body, struct error *err);

/* Check the records of a batch one by one, each as if those before it had been applied; and then
 * what they leave. The batch must not change meanwhile. */
struct overlay *overlay_new(const struct core *core);
int overlay_add(struct overlay *overlay, const struct record *record, struct error *err);
int overlay_check_end(const struct overlay *overlay, struct error *err);
void overlay_free(struct overlay *overlay); /* Accepts NULL. */
#endif
