/* The fleet as the core knows it. Each object is owned by the index that its comment names.
 * Adapters may read all of this between two calls into the core, and change none of it. */
#ifndef CORE_MODEL_FLEET_H
#define CORE_MODEL_FLEET_H
#include "base/index.h"
#include "core/model/alarm.h"
#include "core/model/audit.h"
#include "core/model/health.h"
#include "core/spec/binder.h"
#include "core/spec/entry.h"
#include "core/spec/fleet_file.h"
#include "core/spec/group_spec.h"

/* Work on the whole fleet runs in slices of this many visits, so that pulses and requests are
 * served in between. A visit compares one check with one target. */
#define FLEET_VISITS_PER_RUN 2000

/* Subclouds that share settings. In fleet.groups. */
struct group {
    char *name;
    struct group_spec spec;
    const struct fleet_values *fleet;
    size_t subcloud_count;
    bool declared;           /* False only for `default`, until it is given settings. */
    struct list change_link; /* In core.sweep, after a change. */
};

/* One piece of desired state, and how to audit and fix it. In fleet.checks. */
struct check {
    char *name;
    struct check_spec spec;
    struct binder binder;
    struct usual_facts usual_facts;
    size_t subclouds[STATUS_COUNT]; /* How many have each status for this check. */
    bool declared;           /* False only for a built-in one that no fleet file has named. */
    bool deleted;            /* It has left the fleet, and is freed when the sweep ends. */
    struct list change_link; /* In core.sweep, after a change. */
};

/* One check across one subcloud's targets. In subcloud.rollups, while it has a target there. */
struct rollup {
    const char *name; /* The check's. */
    struct check *check;
    uint32_t audits[STATUS_COUNT];
    enum status status; /* The worst of its audits'. */
};

/* What checks apply to and rollouts work on: a host, or a subcloud as a whole. The audits of a
 * subcloud as a whole are those that run from the controller. */
struct target {
    struct subcloud *subcloud;
    struct host *host; /* NULL for a subcloud as a whole. */
    struct index audits;
    struct probe_set *probe_sets;
    struct step *step; /* The step of the rollout that has it in hand now, or NULL. */
};

/* One machine of a subcloud, whether or not its agent has joined. In subcloud.hosts. */
struct host {
    char *name;
    struct subcloud *subcloud;
    struct host_spec spec;
    struct target target;
    struct link *link; /* NULL while its agent is not connected. */
    struct host_health health;
};

/* A set of hosts that is managed as a unit. In fleet.subclouds. */
struct subcloud {
    char *name;
    struct subcloud_spec spec;
    struct group *group;
    char *origin_token; /* The id of the group token that created it, or NULL. */
    struct index hosts;
    struct index respelled; /* Finds hosts by other spellings; see host_spelling.c. */
    struct target target;
    struct index rollups;
    uint32_t rollup_counts[STATUS_COUNT];
    enum status sync; /* The worst status of its rollups. */
    struct subcloud_health health;
    struct poll *poll;       /* NULL unless it is polled, or has been. */
    struct list change_link; /* In core.sweep, while its hosts have yet to follow its spec. */
};

/* Counts for the whole fleet, which are kept up to date with every change. */
struct totals {
    size_t online;             /* Subclouds. */
    size_t sync[STATUS_COUNT]; /* Subclouds, by status. */
    size_t hosts[AVAILABILITY_COUNT];
    size_t alarms[SEVERITY_COUNT]; /* Not counting the suppressed. */
};

struct fleet {
    uint64_t revision; /* Rises by one with each committed change. */
    struct index groups, checks, subclouds;

    /* Records that the core only keeps, each a `struct entry`. */
    struct index policies;     /* See spec/policy_spec.h. */
    struct index vars;         /* value */
    struct index secret_paths; /* path: as a check wrote it, that holds or has held a secret */
    struct index users;        /* role ("reader" or "admin"), token_sha256, created_at */
    struct index secrets;      /* value, updated_at */
    struct index join_tokens;  /* secret_sha256, subcloud or group, uses, used, and two dates */
    struct index suppressions; /* id, entity (optional), created_at; named ID or ID:ENTITY */
    struct index notes;        /* Whatever an adapter must remember; it writes note/NAME. */
    struct index authorities;  /* The controller's CAs, with their keys: authority/NAME. */
    struct index catalogues;   /* See spec/catalogue.h. */

    json_t *user_names; /* By the hash of their token; NULL before the first user. */

    struct digest_key digest_key;
    struct fleet_values values; /* Points to that key, `vars` and `secrets`. */

    struct index alarms;        /* All that are active; see alarm.h. */
    int64_t shortest_period_ms; /* Of any group's heartbeat. */
    struct totals totals;
};

/* Look an object up by name. These return NULL with ERROR_NOT_FOUND and the nearest name. A host is
 * found by any spelling of its name (host_spelling.h), so use the name of the result from then
 * on. */
const struct group *fleet_group(const struct fleet *fleet, const char *name, struct error *err);
const struct check *fleet_check(const struct fleet *fleet, const char *name, struct error *err);
const struct subcloud *fleet_subcloud(const struct fleet *fleet, const char *name,
                                      struct error *err);
const struct host *fleet_host(const struct fleet *fleet, const char *subcloud, const char *name,
                              struct error *err);
const struct entry *fleet_entry(const struct index *entries, const char *what, const char *name,
                                struct error *err);

/* The spec of an entry of the fleet file, borrowed; NULL if it has not been declared. */
json_t *fleet_declared(const struct fleet *fleet, enum section section, const char *name);

/* What selectors and variables see of a target; `host` is NULL for a subcloud as a whole. */
struct target_info fleet_target_info(const struct subcloud *subcloud, const struct host *host);

/* As much of that as the specs tell, which may be only planned. */
struct target_info target_info_of(const char *subcloud, const struct subcloud_spec *spec,
                                  const char *host, const struct host_spec *host_spec);

/* Whether a fleet file must name the host to say all about it. One that has only joined need not
 * be named. */
bool host_is_exported(const struct host *host);

/* A target as alarms and events name it: "subcloud=S.host=H", or with a NULL `host` "subcloud=S".
 * The caller frees the result. */
char *fleet_entity(const struct subcloud *subcloud, const struct host *host);

/* As fleet_entity(), for what may not exist yet or any more. */
char *entity_named(const char *subcloud, const char *host);

#define CONTROLLER_ENTITY "controller" /* The entity of the controller itself. */

bool host_is_selected(const struct host *host, const struct selector *selector);

/* Whether any host of the subcloud is selected. A subcloud with no hosts is matched itself. */
bool subcloud_is_selected(const struct subcloud *subcloud, const struct selector *selector);
bool fleet_selects_any(const struct fleet *fleet, const struct selector *selector);

bool subcloud_has_joined_hosts(const struct subcloud *subcloud);
bool subcloud_is_polled(const struct subcloud *subcloud);

/* Of a polled subcloud: the facts of its last good answer while it is online, and why the last poll
 * failed. Either may be NULL, as both are for any other subcloud. */
json_t *subcloud_poll_details(const struct subcloud *subcloud);
const char *subcloud_poll_error(const struct subcloud *subcloud);

const struct target *audit_target(const struct audit *audit);

/* What stands for a target within its subcloud, in the key of a record or in a cursor: the host's
 * name, or for the subcloud as a whole a text that no host's name can be. */
const char *target_key(const struct target *target);
bool target_key_is_host(const char *key);

/* Whether the audit can run now: its subcloud is not unmanaged, its spec could be expanded, and its
 * target is reachable. */
bool audit_is_possible(const struct audit *audit);

/* The name of the secret with which the audit's probe logs in, or NULL. */
const char *audit_credentials(const struct audit *audit);

/* The user whose token has this hash, or NULL. */
const struct entry *user_authenticate(const struct fleet *fleet, const char *token_sha256);

/* A new array of every record that may name a stored file. Records never change, so any thread may
 * read them. */
json_t *fleet_records_naming_files(const struct fleet *fleet);
bool record_may_name_file(const char *key); /* Whether it is such a record. */

/* How the keys of each sort of entry start ("user", "secret"...), and the index that holds the
 * entries of one sort. */
extern const char *const entry_record_names[];
struct index *fleet_entries(struct fleet *fleet, const char *record_name);
#endif
