/* What an operator may declare about a group, a subcloud, a host and a check.
 *
 * Each *_read() takes what was written and returns its canonical JSON, or NULL with err->pointer
 * at the key to blame. That JSON is what is stored, compared and exported; it holds no defaults.
 * Each *_decode() fills a struct from canonical JSON, defaults included, and keeps a reference to
 * it in `json`, into which its strings point. Nothing here looks at the fleet. */
#ifndef CORE_SPEC_H
#define CORE_SPEC_H
#include "base/index.h"
#include "checks/check.h"
#include "core/selector.h"

#define DEFAULT_GROUP "default"
#define LINK_NETWORK "link"
#define LABELS_MAX 1024 /* A host of a Kolla inventory is in several hundred groups. */
#define NETWORKS_MAX 4  /* Of UDP pulses, besides the link. */

/* Of what one probe or fix is given, as JSON: the link's frame, less room for the rest. */
#define CHECK_MESSAGE_BYTES_MAX ((2U << 20) - 4096)

enum access { ACCESS_AGENT, ACCESS_STARLINGX, ACCESS_NONE };
enum management { MANAGEMENT_MANAGED, MANAGEMENT_OBSERVED, MANAGEMENT_UNMANAGED };

/* In the order of their enums, then NULL. */
extern const char *const access_names[];
extern const char *const management_names[];

/* Whether the controller reaches such a subcloud through its own API; see poll.h. */
bool access_is_polled(enum access access);

struct heartbeat_spec {
    int64_t period_ms;
    int64_t degrade_after; /* Periods of silence. */
    int64_t fail_after;
    int64_t mnfa_threshold;
    int64_t mnfa_timeout_ms;
    json_t *networks; /* Name to "address:port" or a list of them; or NULL. */
};

struct group_spec {
    json_t *json;
    struct heartbeat_spec heartbeat;
    int64_t max_parallel;  /* 0: no limit. */
    int64_t download_rate; /* Bytes a second for each host; 0: no limit. */
    json_t *window;        /* Or NULL. */
    json_t *on_failure;    /* An argv, or NULL. */
};

struct subcloud_spec {
    json_t *json;
    const char *group;
    enum access access;
    enum management management;
    const char *address;  /* Or NULL. */
    const char *timezone; /* Or NULL. */
    const char *issuer;   /* The name of a secret, or NULL. */
    json_t *labels;       /* Or NULL. */
};

struct host_spec {
    json_t *json;
    const char *address; /* As declared, or NULL. */
    json_t *labels;      /* Or NULL. */
    json_t *aliases;     /* Other spellings of its name (host_spelling.h), or NULL. */
    bool locked;
    const char *key;       /* SHA-256 of its agent's public key; NULL until it has joined. */
    const char *joined_at; /* RFC 3339, or NULL. */
};

struct check_spec {
    json_t *json;
    const struct check_kind *kind;
    unsigned places; /* Of enum check_place. */
    struct selector *select;
    int64_t interval_ms;
    int64_t timeout_ms;
    int64_t retry_max_ms;
    json_t *fix;    /* An argv, or NULL. */
    json_t *phases; /* Instead of `fix`: a list of argvs, or NULL. */
    int64_t fix_timeout_ms;
    json_t *catalogue; /* Its kind's, or NULL. */
    json_t *deleted;   /* What was deleted from that, or NULL. */
    uint64_t pin;      /* A hash of all that bears on what a rollout does. */
    const char *from;  /* NULL if the subcloud's access decides. */
    bool degrade;
};

json_t *group_spec_read(json_t *written, struct error *err);
json_t *subcloud_spec_read(json_t *written, struct error *err);
json_t *host_spec_read(json_t *written, struct error *err); /* Its address and labels. */
json_t *check_spec_read(json_t *written, struct error *err);

/* Part of check_spec_read(): refuse a probe or a fix beyond CHECK_MESSAGE_BYTES_MAX. */
int check_spec_check_size(const struct check_kind *kind, json_t *spec, struct error *err);

struct group_spec group_spec_decode(json_t *json);
struct subcloud_spec subcloud_spec_decode(json_t *json);
struct host_spec host_spec_decode(json_t *json);

/* Fails only on a stored check that this release cannot read. */
int check_spec_decode(json_t *json, struct check_spec *spec, struct error *err);
/* Give it the present catalogue, if its kind has one; `catalogues` holds them by name. */
void check_spec_set_catalogue(struct check_spec *spec, const struct index *catalogues);
void check_spec_fini(struct check_spec *spec);

/* Whether the check selects this target and runs from there. */
bool check_spec_applies(const struct check_spec *spec, enum access access,
                        const struct target *target);

/* A copy without what readers may not see: file content and commands. */
json_t *check_spec_redact(const struct check_spec *spec);
json_t *group_spec_redact(const struct group_spec *spec);

/* NULL if there is none. */
const struct check_kind *check_kind_named(const char *name);

/* The kind of the built-in check with this name, or NULL. */
const struct check_kind *check_built_in(const char *name);
#endif
