/* Looks after the authority while the controller runs: takes a rotation through its phases, and
 * has the controller's own certificates renewed. */
#ifndef CONTROLLER_CA_ROTATION_H
#define CONTROLLER_CA_ROTATION_H
#include "controller/agents/agents.h"

/* All borrowed. */
struct ca_rotation_config {
    struct event_base *loop;
    struct core *core;
    struct authority *authority;
    struct agents *agents;

    /* Serve the API with a fresh certificate, if it has one at all. */
    int (*renew_api)(void *context, struct error *err);
    void *context;
};

/* The controller's own certificates must just have been issued. */
struct ca_rotation *ca_rotation_new(const struct ca_rotation_config *config);

/* Stop it before the links close, or a phase would find nobody left to wait for. Free it after the
 * core. Both accept NULL. */
void ca_rotation_stop(struct ca_rotation *rotation);
void ca_rotation_free(struct ca_rotation *rotation);

/* Call it after each run of the core, which may have stored a new phase. */
void ca_rotation_follow_core(struct ca_rotation *rotation);

/* Plan the start of a rotation. Only one for a compromised root replaces one under way. */
int ca_rotation_plan_start(struct ca_rotation *rotation, bool compromised, struct change *change,
                           struct error *err);

/* {phase, compromised, since, error, agent_cert_lifetime, roots, pem, waiting}: see the API's
 * description. */
json_t *ca_rotation_describe(struct ca_rotation *rotation);
#endif
