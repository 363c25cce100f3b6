/* The operator: asks for changes through the real plans, and holds the core to its answers. A
 * request is lost if the controller is not serving, and none waits for its answer. */
#ifndef SIM_OPERATOR_H
#define SIM_OPERATOR_H
#include "world/subject.h"

struct machine;
struct rollout;
struct site;
struct world;

struct operator_state {
    struct wish wishes[SUBJECT_COUNT]; /* The checks in the operator's fleet file. */
    json_t *policies;                  /* And its policies, or NULL. */
    json_t *vars;                      /* And its fleet-wide variables, or NULL. */
    const char *template;              /* Of the file, or NULL. */
    bool certificates, intermediates;
    int release; /* That polled subclouds should run; 0 for no such check. */
    size_t waiting, refused;
    const char *committing; /* What the request that is being stored is for, or NULL. */
    bool answered;          /* In the core's latest run. */
    uint64_t acknowledged_revision;
};

/* The settings of a group. A zero means the default. */
struct rhythm {
    int64_t period_ms;
    size_t networks; /* None, mgmt, or mgmt and cluster. */
    int64_t mnfa_timeout_ms;
    bool on_failure;
    int max_parallel;
};

void operator_set_check(struct world *world, enum subject subject, struct wish wish);

/* Takes over `policy`. */
void operator_set_policy(struct world *world, const char *name, json_t *policy);

/* For the next apply. Takes over `vars`; either may be NULL. */
void operator_set_template(struct world *world, const char *template, json_t *vars);
void operator_set_secret(struct world *world, const char *name, const char *value);
void operator_revert(struct world *world, uint64_t revision);

/* Where a host's VERSION_LABEL is kept: in its "labels", or for even seeds in its "vars". */
const char *operator_version_key(const struct world *world);

void operator_issue_certificates(struct world *world);
void operator_issue_intermediates(struct world *world);
void operator_set_release(struct world *world, int version);
void operator_set_group(struct world *world, const char *name, struct rhythm rhythm);

/* Set one key or label; a NULL value removes it. */
void operator_set_site(struct world *world, struct site *site, const char *key, const char *value);
void operator_label(struct world *world, struct machine *host, const char *key, const char *value);

void operator_lock(struct world *world, struct machine *host, bool locked);
void operator_delete_site(struct world *world, struct site *site);
void operator_delete_host(struct world *world, struct machine *host);

/* Make a token for its subcloud and join the machine with it. */
void operator_join(struct world *world, struct machine *machine);

void operator_suppress(struct world *world, const char *alarm, bool suppress);
void operator_audit(struct world *world, struct machine *host, enum subject subject);

/* Takes over `options`, which are those of `muster rollout start`. */
void operator_start_rollout(struct world *world, json_t *options);
void operator_steer_rollout(struct world *world, const struct rollout *rollout, const char *verb);

/* Whether what is being stored is an operator's `resume` or `retry`. */
bool operator_is_reviving(const struct world *world);

void operator_abort_all(struct world *world);

/* `select` may be NULL. */
void operator_undo_rollout(struct world *world, const struct rollout *rollout, const char *select);
#endif
