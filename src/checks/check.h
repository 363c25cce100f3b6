/* What a kind of check is: its keys, and a pure judgement of facts against them.
 *
 * A "spec" here holds only the kind's own keys, in the canonical form of base/schema.h. The keys
 * that every check has (select, interval...) are the core's. */
#ifndef CHECKS_CHECK_H
#define CHECKS_CHECK_H
#include "base/duration.h"
#include "base/schema.h"

/* In rising order of precedence: a roll-up takes the highest. */
enum status { STATUS_IN_SYNC, STATUS_UNKNOWN, STATUS_OUT_OF_SYNC };
#define STATUS_COUNT 3
extern const char *const status_names[STATUS_COUNT + 1];

enum expiry { EXPIRY_NONE, EXPIRY_SOON, EXPIRY_PAST };

/* Readers see all of this text, so it holds no file content and no argv. */
struct verdict {
    enum status status; /* Unknown only for facts that make no sense. */
    /* Names the thing and the difference, but no host or time, so that equal causes fold:
     * "openssl is 3.0.13, expected >= 3.0.15". In sync, it says what matches. */
    char reason[512];
    char expected[200];
    char seen[200];
    int64_t valid_until_wall_ms; /* When time alone changes the verdict. Preset to NEVER. */
    bool urgent;                 /* What is checked is down already, so a rollout fixes it first. */
    bool routine;    /* Out of sync only as an automatic fix is due: no cause for alarm. */
    bool only_aged;  /* Out of sync, but as the spec asks in all except its age. */
    bool beyond_fix; /* Out of sync in a way that an automatic fix would not mend. */

    /* For kinds that look at a certificate: the one that sets the date, if the facts show any. */
    enum expiry expiry;
    int64_t expires_wall_ms;
    char certificate[200];
};

enum check_place {
    CHECK_ON_AGENT = 1 << 0,
    CHECK_ON_CONTROLLER = 1 << 1,
    CHECK_THROUGH_SITE = 1 << 2, /* From the controller, through a polled subcloud's own API. */
    CHECK_FIXED_THROUGH_SITE = 1 << 3, /* That API can also fix it. */
};

/* What a fix through a site does, and so which options (core/site_options.h) it takes. */
enum check_site_options { CHECK_UPDATES_HOSTS = 1 << 0, CHECK_MAKES_ROOT = 1 << 1 };

struct check_kind {
    const char *name;
    /* Those marked FIELD_INPUT make up the probe's input. If that has `credentials`, the probe is
     * also given the text of the secret of that name, as `secret`. */
    const struct field *fields;
    unsigned places; /* Where its probe may run. */

    /* Optional, in place of `places`, where that depends on the spec. */
    unsigned (*places_of)(json_t *spec);

    /* Optional. The name of a check of this kind that every fleet has, on all but subclouds with
     * `access: none`. A fleet file may name it, with this kind, to set its interval and the like.
     */
    const char *built_in;

    /* Optional. The catalogue (core/catalogue.h) to put in each spec, as "catalogue", before
     * `bind`. The ids of its deleted items follow afterwards, as the keys of "deleted". */
    const char *catalogue;

    /* Its certificate cannot be renewed while the target is offline, so the last known expiry
     * raises the alarms then too. */
    bool expires_offline;

    bool fix_is_dated; /* Its fix writes dates that come from the controller's clock. */

    bool needs_issuer; /* Its fix through a site signs with the subcloud's `issuer`. */

    unsigned automatic; /* The places where its fix is rolled out as soon as it is out of sync. */

    /* With `automatic`. A failed fix leaves nothing to look at, so it waits for no operator. */
    bool fix_is_retried;

    /* Optional. The keys that name the path or package whose state it dictates; then NULL. */
    const char *const *owned_keys;

    /* With `owned_keys`. Whether no host can be in sync with both of these bound specs. If `other`
     * is NULL: whether it leaves no room for a check of another kind that writes the same file. */
    bool (*contradicts)(json_t *spec, json_t *other);

    /* Optional. Refuse keys that contradict each other. Variables are not yet expanded. */
    int (*validate)(json_t *spec, struct error *err);

    /* Optional. Finish one target's copy of the spec, now expanded; an error makes that target
     * unknown. It may set and delete keys, but their values are shared and must not change. */
    int (*bind)(json_t *spec, struct error *err);

    /* `facts` is an object from a peer and may hold anything. The caller cleans the text. */
    void (*judge)(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict);

    /* Optional: the kind's own fix. Returns the input for the agent's fixer of the same name, given
     * a bound spec and fresh facts. It must fit in a message: bulk goes by its hash. */
    json_t *(*fix)(json_t *spec, json_t *facts);

    /* Optional. Why this spec, not yet bound, gives `fix` too little to go on; or NULL. */
    const char *(*why_no_fix)(json_t *spec);

    /* Optional. As `fix`, but only to fetch what that will need. It is not expected to bring the
     * check in sync. */
    json_t *(*prestage)(json_t *spec, json_t *facts);

    /* A site may hold such a fix open, to be able to undo it, until it is told to finalize it. */
    bool finalizes;

    unsigned site_options;
};

/* Every kind, then NULL. */
extern const struct check_kind *const check_kinds[];

/* The path without repeated slashes, "." and a final slash. To be freed. */
char *path_tidy(const char *path);

/* Set the status and the reason. */
void verdict_give(struct verdict *verdict, enum status status, const char *format, ...)
    PRINTF_LIKE(3, 4);
#endif
