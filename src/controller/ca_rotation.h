/* Looks after the authority while the controller runs: takes a rotation through its phases, and
 * has the controller's own certificates renewed. */
#ifndef CONTROLLER_CA_ROTATION_H
#define CONTROLLER_CA_ROTATION_H
#include "controller/agents.h"

/* All borrowed. */
struct steward_config {
    struct event_base *loop;
    struct core *core;
    struct authority *authority;
    struct agents *agents;

    /* Serve the API with a fresh certificate, if it has one at all. */
    int (*renew_api)(void *context, struct error *err);
    void *context;
};

/* The controller's own certificates must just have been issued. */
struct steward *steward_new(const struct steward_config *config);

/* Stop it before the links close, or a phase would find nobody left to wait for. Free it after the
 * core. Both accept NULL. */
void steward_stop(struct steward *steward);
void steward_free(struct steward *steward);

/* Call it after each run of the core, which may have stored a new phase. */
void steward_follow_core(struct steward *steward);

/* Plan the start of a rotation. Only one for a compromised root replaces one under way. */
int steward_plan_rotation(struct steward *steward, bool compromised, struct change *change,
                          struct error *err);

/* {phase, compromised, since, error, agent_cert_lifetime, roots, pem, waiting}: see the API's
 * description. */
json_t *steward_describe(struct steward *steward);
#endif
