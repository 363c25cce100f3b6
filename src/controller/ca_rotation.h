/* Takes a CA rotation through its phases (pure/rotation.h has the rules), and renews the
 * controller's own certificates: at half their lifetime, and when a new root begins to sign. */
#ifndef CONTROLLER_CA_ROTATION_H
#define CONTROLLER_CA_ROTATION_H
#include "controller/agents/agents.h"
#include "sys/pool.h"

/* All is borrowed. */
struct ca_rotation_config {
    struct event_base *loop;
    struct core *core;
    struct authority *authority;
    struct agents *agents;
    struct pool *pool; /* Writes ca.pem. Drain it before the rotation is freed. */

    /* Serve the API with a fresh certificate, if it has one at all. */
    int (*renew_api)(void *context, struct error *err);
    void *context;
};

/* The controller's own certificates must just have been issued. */
struct ca_rotation *ca_rotation_new(const struct ca_rotation_config *config);

/* Stop it before the links close, or a phase would find no host left to wait for. Free it after the
 * core. Both accept NULL. */
void ca_rotation_stop(struct ca_rotation *rotation);
void ca_rotation_free(struct ca_rotation *rotation);

/* Call it after each run of the core, which may have stored a new phase. */
void ca_rotation_follow_core(struct ca_rotation *rotation);

/* Plan the start of a rotation. One that is under way is replaced only if `compromised`. */
int ca_rotation_plan_start(struct ca_rotation *rotation, bool compromised, struct change *change,
                           struct error *err);

/* A new object for the API: {phase, compromised, since, error, agent_cert_lifetime, roots, pem,
 * waiting}. */
json_t *ca_rotation_describe(struct ca_rotation *rotation);
#endif
