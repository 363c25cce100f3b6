/* Keeps each connected agent's certificate fresh, and the roots that it trusts the same as ours. */
#ifndef CONTROLLER_AGENTS_CERT_RENEWAL_H
#define CONTROLLER_AGENTS_CERT_RENEWAL_H
#include "controller/connections/connection.h"
#include "controller/pki/authority.h"
#include "core/core.h"

/* The renewals of all agents. Borrows its arguments. Free it after each agent's. */
struct cert_renewals *cert_renewals_new(struct event_base *loop, struct core *core,
                                        const struct authority *authority);
void cert_renewals_free(struct cert_renewals *renewals);

/* The authority's roots have changed, so tell the agents. */
void cert_renewals_follow_roots(struct cert_renewals *renewals);

/* An agent has said hello with a certificate that has expired or, unless `is_signed`, is from no
 * trusted root. If its key is registered, send it another and dismiss it; otherwise fail. */
int cert_renewals_replace_invalid(struct cert_renewals *renewals, struct connection *connection,
                                  const struct hello *hello, bool is_signed, struct error *err);

/* Look after an agent that is being admitted with this hello, and whose certificate is from the
 * root `signer`. Borrows the connection. */
struct cert_renewal *cert_renewal_new(struct cert_renewals *renewals, struct connection *connection,
                                      const json_t *hello, const X509 *signer);
void cert_renewal_free(struct cert_renewal *renewal);

/* Take a "renewed" message. */
void cert_renewal_take_answer(struct cert_renewal *renewal, const json_t *message);

/* How far the agent has come in a CA rotation. */
struct agent_trust cert_renewal_progress(const struct cert_renewal *renewal);
#endif
