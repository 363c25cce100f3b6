/* What a kind of check is: its keys, and a pure judgement of facts against them.
 *
 * A "spec" here holds only the kind's own keys, in the canonical form of base/schema.h. The keys
 * that every check has (select, interval...) are the core's. */
#ifndef CHECKS_CHECK_H
#define CHECKS_CHECK_H
#include "base/duration.h"
#include "base/schema.h"
#include "checks/traits.h"

/* In rising order of precedence: a roll-up takes the highest. */
enum ONE_BYTE status { STATUS_IN_SYNC, STATUS_UNKNOWN, STATUS_OUT_OF_SYNC };
#define STATUS_COUNT 3
extern const char *const status_names[STATUS_COUNT + 1];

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

    /* For a kind whose fix is `automatic`. Each goes with the status out of sync. */
    bool routine;    /* The fix is merely due: no cause for alarm. */
    bool only_aged;  /* All is as the spec asks, except its age. */
    bool beyond_fix; /* The fix would not mend it. */

    struct certificate_verdict certificate;
};

enum check_place {
    CHECK_ON_AGENT = 1 << 0,
    CHECK_ON_CONTROLLER = 1 << 1,
    CHECK_THROUGH_API = 1 << 2, /* From the controller, through a polled subcloud's own API. */
    CHECK_FIXED_THROUGH_API = 1 << 3, /* That API can also fix it. */
};

/* What `bind` puts under this key only describes the rest of the spec. It is left out of the hash
 * that rollouts store, so a release may add to it. */
#define CHECK_UNHASHED "unhashed"

/* A spec has this flag, from before `bind`, if what its probe sees may hold a secret. Each member
 * named "sha256" of the facts, and of the spec that the judge is given, is then a keyed digest. The
 * two still compare, but a verdict must show neither. */
#define CHECK_CONCEALED "concealed"

/* A spec has this flag, from before `bind`, if it holds a secret itself. The probe's input has it
 * if that does. */
#define CHECK_HAS_SECRET "has_secret"

/* Of a kind that has these keys, the core renders the one of `templates` that `template` names, and
 * gives `bind` and `fix_input` the result as `content`. The judge's spec does not keep it. */
#define CHECK_TEMPLATE "template"
#define CHECK_TEMPLATES "templates"
#define CHECK_CONTENT "content"

/* `content` travels in base64 within one message to the agent. More is refused. */
#define CHECK_CONTENT_BYTES_MAX (1 << 20)

/* Of a kind that has this key, the check's `fix`, `phases` and `undo` get it too. */
#define CHECK_ENV "env"

struct check_kind {
    const char *name;
    /* Those marked FIELD_INPUT make up the probe's input. If that has `credentials`, the probe is
     * also given the text of the secret of that name, as `secret`. */
    const struct field *fields;
    unsigned places; /* Where its probe may run. */

    /* Optional, for a costly probe: what stands in for the usual defaults of these keys. */
    int64_t interval_ms, timeout_ms, retry_max_ms, fix_timeout_ms;

    /* Optional, in place of `places`, where that depends on the spec. */
    unsigned (*places_of)(json_t *spec);

    /* Optional. The name of a check of this kind that every fleet has, on all but subclouds with
     * `access: none`. A fleet file may name it, with this kind, to set its interval and the like.
     */
    const char *built_in;

    /* Optional. The catalogue (core/spec/catalogue.h) to put in each spec, as "catalogue", before
     * `bind`. The ids of its deleted items follow afterwards, as the keys of "deleted". */
    const char *catalogue;

    unsigned automatic; /* The places where its fix is rolled out as soon as it is out of sync. */

    /* With `automatic`. A failed fix leaves nothing to look at, so it waits for no operator. */
    bool fix_is_retried;

    /* Optional. The keys that name the path or package whose state the check dictates, then NULL.
     * With these, `muster apply` can tell when two checks want different things of one. */
    const char *const *owned_keys;

    /* With `owned_keys`. Whether no host can be in sync with both of these bound specs. If `other`
     * is NULL: whether it leaves no room for a check of another kind that writes the same file. */
    bool (*contradicts)(json_t *spec, json_t *other);

    bool hashes_files; /* With `owned_keys`. Its facts have digests of the files that it owns. */

    /* Optional, with `owned_keys`, for a kind that owns a folder. Whether this bound spec dictates
     * a tidy path that lies within that folder, and so leaves no room for another check of it. */
    bool (*dictates_within)(json_t *spec, const char *path);

    /* Optional, with `owned_keys`. A file that the fix writes though no key names it, as it follows
     * from the spec, which may or may not be bound; or NULL. To be freed. */
    char *(*implied_file)(json_t *spec);

    /* Optional. Refuse keys that contradict each other. Variables are not yet expanded. */
    int (*validate)(json_t *spec, struct error *err);

    /* Optional. Finish one target's copy of the spec, now expanded; an error makes that target
     * unknown. It may set and delete keys, but their values are shared and must not change. */
    int (*bind)(json_t *spec, struct error *err);

    /* `facts` is an object from a peer and may hold anything. The caller cleans the text. */
    void (*judge)(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict);

    /* Optional, for a kind with a fix of its own. Makes the input of the `fix` in its row of
     * probes/table.c, from a bound spec and fresh facts. That must fit in a message, so bulk goes
     * by its hash. */
    json_t *(*fix_input)(json_t *spec, json_t *facts);

    /* Optional. Why this spec, not yet bound, gives the fix too little to go on; or NULL. */
    const char *(*why_no_fix)(json_t *spec);

    /* Optional. Whether the fix with this input takes effect only after a reboot. */
    bool (*fix_reboots)(json_t *input);

    /* Optional. How many bytes the fix would have a host fetch from the controller. A stored
     * file whose size the spec lacks is left out, and *unsized is set to its hash. */
    uint64_t (*download_bytes)(json_t *spec, json_t *facts, const char **unsized);

    /* Optional, in place of that, for a fix that fetches many stored files: a new list of their
     * hashes. */
    json_t *(*unsized_downloads)(json_t *spec, json_t *facts);

    /* Optional. An undo is confirmed when the facts are those from before the fix. This gives a new
     * reference to the part of them that an undo brings back, if that is not all; or NULL if these
     * facts promise nothing, as with a service that was down already. */
    json_t *(*restorable_facts)(json_t *spec, json_t *facts);

    /* Optional. The key that lists the files which the thing reads. Such a check is fixed after the
     * checks that own those files. */
    const char *watch_key;

    /* Optional. As `fix_input`, but only to fetch what the fix will need. It is not expected to
     * bring the check in sync. */
    json_t *(*prestage_input)(json_t *spec, json_t *facts);

    /* Optional. For a kind that looks at a certificate, and for one that fixes StarlingX. */
    const struct certificate_traits *certificate;
    const struct starlingx_traits *starlingx;
};

/* Every kind, then NULL. */
extern const struct check_kind *const check_kinds[];

/* The path without repeated slashes, "." and a final slash. To be freed. */
char *path_tidy(const char *path);

/* Set the status and the reason. */
void verdict_give(struct verdict *verdict, enum status status, const char *format, ...)
    PRINTF_LIKE(3, 4);
#endif
