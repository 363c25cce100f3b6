/* What an operator may declare about a check: the keys that all checks have, then those of its
 * kind. The functions follow the pattern that group_spec.h describes. */
#ifndef CORE_SPEC_CHECK_SPEC_H
#define CORE_SPEC_CHECK_SPEC_H
#include "base/index.h"
#include "checks/check.h"
#include "core/spec/check_variables.h"
#include "core/spec/subcloud_spec.h"

/* Whether a host reboots after a fix. Of several, the highest holds. */
enum reboot { REBOOT_NEVER, REBOOT_IF_NEEDED, REBOOT_ALWAYS };
extern const char *const reboot_names[];
enum reboot reboot_decode(const json_t *value);

struct check_spec {
    json_t *json;
    const struct check_kind *kind;
    char *probe_name;        /* The kind's name, and "+KEY" for each FIELD_ADDED that it has. */
    unsigned places;         /* Of enum check_place. */
    struct selector *select; /* NULL selects every target. */
    int64_t interval_ms;
    int64_t timeout_ms;
    int64_t retry_max_ms; /* The longest wait between audits that do not show in-sync. */
    json_t *fix;          /* An argv, or NULL. */
    json_t *phases;       /* Instead of `fix`: a list of argvs, or NULL. */
    json_t *undo;         /* The argv that reverses either; empty if none need; or NULL. */
    int64_t fix_timeout_ms;
    enum reboot reboot;
    json_t *needs;       /* The names of checks to fix before this one, or NULL. */
    const char *enforce; /* The policy under which the core rolls it out unasked, or NULL. */
    json_t *catalogue;   /* The active items of its kind's catalogue, or NULL. */
    json_t *deleted;     /* What was deleted from that catalogue, or NULL. */
    uint64_t own_pin;    /* Only a cache; see check_spec_pin(). */
    uint64_t values_pin; /* The part of the pin that stands for variables and secrets; or 0. */
    const char *from;    /* "agent" or "controller"; NULL if the subcloud's access decides. */
    bool degrade;        /* A host that is out of sync counts as degraded. */

    json_t *written_input; /* The probe's input before anything is expanded, and its hash. */
    uint64_t written_input_hash;
    size_t key_bytes; /* If it has variables: the size of all its keys but the templates. */
    struct check_variables variables;
    bool has_secret; /* It names one in a template or in `env`. */
    bool concealed;  /* Its probe may see a secret; see conceal.h. */
};

json_t *check_spec_read(json_t *written, struct error *err);

/* Fails only on a stored check that this release cannot read. */
int check_spec_decode(json_t *json, struct check_spec *spec, struct error *err);
void check_spec_fini(struct check_spec *spec);

/* Give the spec the present catalogue, if its kind has one; `catalogues` holds them by name. */
void check_spec_set_catalogue(struct check_spec *spec, const struct index *catalogues);

/* A hash of all that bears on what a rollout of the check does. */
uint64_t check_spec_pin(const struct check_spec *spec);

/* A new object: the part of a spec that the probe is given. */
json_t *check_input_of(const struct check_kind *kind, json_t *spec);

/* A hash of a bound spec or its input, which also covers the check's `probe_name`. */
uint64_t check_spec_hash(const struct check_spec *check, json_t *value);

/* Whether it has ${secrets.NAME} anywhere. */
bool check_spec_names_secret(const struct check_spec *spec, const char *secret);

/* Conceal the check if it may look at this path, which holds or has held a secret. Returns whether
 * that is news. */
bool check_spec_note_secret_path(struct check_spec *spec, const char *path);

/* The same for each of the fleet's `secret_paths`. */
void check_spec_note_secret_paths(struct check_spec *spec, const struct index *paths);

/* How much work it is to bind the check to one target, in the visits of model/fleet.h. */
size_t check_spec_visits(const struct check_spec *spec);

/* Whether the check has a key with FIELD_REFUSES_CLASH; and if so, the first. */
const char *check_spec_strict_key(const struct check_spec *spec);

/* Whether the check selects this target and runs from there. */
bool check_spec_applies(const struct check_spec *spec, enum access access,
                        const struct target_info *target);

/* Fail, by the check's `name`, unless it has a fix. */
int check_spec_require_fix(const struct check_spec *spec, const char *name, struct error *err);

/* Why the check's fix cannot be undone on any target, or NULL. */
const char *check_spec_why_no_undo(const struct check_spec *spec);

json_t *check_spec_redact(const struct check_spec *spec);

/* The kind with this name, or NULL. */
const struct check_kind *check_kind_named(const char *name);

/* The kind of the built-in check with this name, or NULL. */
const struct check_kind *check_built_in(const char *name);
#endif
