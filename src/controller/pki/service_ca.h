/* The CA that signs services' certificates. It is not the agents' CA, so that no service's key can
 * pass for an agent or the controller, and rotating that CA disturbs no service's clients. */
#ifndef CONTROLLER_PKI_SERVICE_CA_H
#define CONTROLLER_PKI_SERVICE_CA_H
#include "base/json.h"

#define SERVICE_CA_KEY "authority/service"

json_t *service_ca_create_record(struct error *err); /* The record of a new service CA. */

/* Load the CA from its record, and write its certificate to service-ca.pem in the folder. */
struct service_ca *service_ca_open(const json_t *record, const char *data_folder,
                                   struct error *err);
void service_ca_free(struct service_ca *ca); /* Accepts NULL. */

const char *service_ca_pem(const struct service_ca *ca);

/* A certificate (PEM, to be freed) for the key of `request`, with the names and lifetime of `spec`,
 * a bound spec of the kind `certificate`. */
char *service_ca_issue(const struct service_ca *ca, const char *request, json_t *spec,
                       struct error *err);

/* A new reference to a probe's input, with this CA added if the probe needs it. */
json_t *service_ca_add_to_input(const struct service_ca *ca, const char *kind, json_t *input);
#endif
