/* Which records the core can take in. A change is held against this before it is committed, and a
 * start holds each stored record against it, so no change can store what stops the next start. */
#ifndef CORE_APPLY_RECORD_CHECK_H
#define CORE_APPLY_RECORD_CHECK_H
#include "core/record/record.h"

#define KEY_PARTS_MAX 6

struct core;

enum record_type {
    RECORD_UNKNOWN,
    RECORD_META,
    RECORD_GROUP,
    RECORD_CHECK,
    RECORD_EVENT,
    RECORD_ENTRY, /* One of those that model/fleet.h lists. */
    RECORD_SUBCLOUD,
    RECORD_ORIGIN,
    RECORD_HEALTH,
    RECORD_SUBCLOUD_AUDIT,
    RECORD_HOST,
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

struct record_key record_key_read(const char *whole);
void record_key_fini(struct record_key *key);

int record_check(const struct core *core, const char *key, json_t *body, struct error *err);

/* Each of its records, as if those before it had been applied. */
int record_check_batch(const struct core *core, const struct batch *batch, struct error *err);
#endif
