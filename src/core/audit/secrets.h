/* Which secrets a probe or a fix is given. They join its input only when it is sent, so that
 * they are in no hash and no record. */
#ifndef CORE_AUDIT_SECRETS_H
#define CORE_AUDIT_SECRETS_H
#include "core/model/fleet.h"

/* The secret with which the controller logs in to a polled subcloud. NULL if that, or the
 * subcloud's address, is missing. */
const struct entry *subcloud_login_secret(const struct core *core, const struct subcloud *subcloud,
                                          struct error *err);

/* Whether the audit's probe goes through its subcloud's own API. */
bool audit_goes_through_api(const struct audit *audit);

/* A new reference to the audit's bound spec, with its template rendered and its secrets in the
 * given form. It is never to be kept. */
json_t *audit_spec_in_full(const struct audit *audit, enum secret_form form, struct error *err);

/* A new reference to the audit's facts, as the kind's fix can compare them with its bound spec. */
json_t *audit_facts_for_fix(const struct audit *audit);

/* A new reference to the input of the audit's probe; NULL if a secret that it needs is missing. */
json_t *audit_probe_input(const struct core *core, const struct audit *audit, struct error *err);
#endif
