/* The fleet as the core knows it. Adapters may read all of this between two calls into the core,
 * and change none of it. Each object is owned by the index that its comment names. */
#ifndef CORE_FLEET_H
#define CORE_FLEET_H
#include "base/index.h"
#include "core/alarm.h"
#include "core/audit.h"
#include "core/health.h"
#include "core/poll.h"
#include "core/spec.h"

/* In fleet.groups. */
struct group {
    char *name;
    struct group_spec spec;
    size_t subcloud_count;
    bool declared; /* False only for `default`, until it is given settings. */
    struct list change_link;
};

/* In fleet.checks. */
struct check {
    char *name;
    struct check_spec spec;
    struct binding *shared_binding; /* When the spec is the same for every target. */
    size_t subclouds[STATUS_COUNT];
    bool declared; /* False only for a built-in one that no fleet file has named. */
    bool deleted;
    struct list change_link;
};

/* One check across one subcloud's targets. In subcloud.rollups, while it has a target there. */
struct rollup {
    const char *name; /* The check's. */
    struct check *check;
    size_t audits[STATUS_COUNT];
    enum status status;
};

#define WHOLE_NAME "*" /* Of subcloud.whole; no real host can have it. */

/* In subcloud.hosts. */
struct host {
    char *name;
    struct subcloud *subcloud;
    struct host_spec spec;
    struct index audits;
    struct link *link; /* NULL while its agent is not connected. */
    struct host_health health;
};

/* In fleet.subclouds. */
struct subcloud {
    char *name;
    struct subcloud_spec spec;
    struct group *group;
    char *origin_token; /* The id of the group token that created it, or NULL. */
    struct index hosts;
    struct index audits; /* Those that run from the controller. */
    struct index rollups;
    size_t rollup_counts[STATUS_COUNT];
    enum status sync;
    struct subcloud_health health;
    struct poll poll;
    struct host
        *whole; /* If it is polled: stands for all of it in rollouts, which work on hosts. */
};

/* A named record that the core only keeps:
 *   fleet.users        role ("reader" or "admin"), token_sha256, created_at
 *   fleet.secrets      value, updated_at
 *   fleet.join_tokens  secret_sha256, subcloud or group, uses, used, created_at, expires_at
 *   fleet.suppressions id, entity (if for one alone), created_at; named ID or ID:ENTITY
 *   fleet.notes        whatever an adapter must remember; it writes note/NAME and reads them
 *   fleet.authorities  the controller's CAs, with their keys; it writes authority/NAME
 *   fleet.catalogues   see catalogue.h */
struct entry {
    char *name;
    json_t *body;
};

struct totals {
    size_t online;
    size_t sync[STATUS_COUNT];
    size_t hosts[AVAILABILITY_COUNT];
    size_t alarms[SEVERITY_COUNT]; /* Not counting the suppressed. */
};

struct fleet {
    uint64_t revision; /* Rises by one with each committed change. */
    struct index groups, checks, subclouds;
    struct index users, secrets, join_tokens, suppressions, notes, authorities, catalogues;
    struct index alarms;        /* All that are active; see alarm.h. */
    int64_t shortest_period_ms; /* Of any group's heartbeat. */
    struct totals totals;
};

/* These return NULL with ERROR_NOT_FOUND and the nearest name. A host is found by any spelling of
 * its name (host_spelling.h), so use the name of the result from then on. */
struct group *fleet_group(const struct fleet *fleet, const char *name, struct error *err);
struct check *fleet_check(const struct fleet *fleet, const char *name, struct error *err);
struct subcloud *fleet_subcloud(const struct fleet *fleet, const char *name, struct error *err);
struct host *fleet_host(const struct fleet *fleet, const char *subcloud, const char *name,
                        struct error *err);
struct entry *fleet_entry(const struct index *entries, const char *what, const char *name,
                          struct error *err);

/* `host` may be NULL in these three. fleet_target_as() is for a spec that is only planned. */
struct target fleet_target(const struct subcloud *subcloud, const struct host *host);
struct target fleet_target_as(const char *name, const struct subcloud_spec *spec,
                              const struct host *host);
char *fleet_entity(const struct subcloud *subcloud, const struct host *host); /* To be freed. */

/* As fleet_entity(), for what may not exist yet or any more. */
char *entity_named(const char *subcloud, const char *host);

#define CONTROLLER_ENTITY "controller"

bool host_is_selected(const struct host *host, const struct selector *selector);

/* Whether any of its hosts is; one with no hosts answers for itself. */
bool subcloud_is_selected(const struct subcloud *subcloud, const struct selector *selector);

bool subcloud_has_joined_hosts(const struct subcloud *subcloud);

/* A new array of every record that may name a stored file. Records never change, so any thread may
 * read them. */
json_t *fleet_pinning_records(const struct fleet *fleet);
bool fleet_record_may_pin(const char *key); /* Whether it is one of those. */

/* How the keys of each sort of entry start ("user", "secret"...), and the index for one of those.
 */
extern const char *const entry_record_names[];
struct index *fleet_entries(struct fleet *fleet, const char *record_name);

struct entry *entry_new(const char *name, json_t *body); /* Takes over `body`. */
void entry_free(struct entry *entry);
void entries_fini(struct index *entries);
#endif
