/* The chain that a subcloud serves and the issuer that it should end at, for both the probe and the
 * fix of dc-cert. */
#ifndef STARLINGX_SERVICES_CERTIFICATE_H
#define STARLINGX_SERVICES_CERTIFICATE_H
#include "starlingx/client/issuer.h"
#include "starlingx/client/operation.h"

/* After stx_op_log_in(): put the chain that sysinv serves in run->served. */
void sysinv_handshake(struct stx_op *op, probe_run_step *next);

/* Copy the subcloud's present `issuer` to where work on a thread can read it. Returns whether it
 * has one. */
bool note_issuer(struct stx_op *op);

/* As issuer_read(), for the issuer that note_issuer() copied. */
int read_noted_issuer(const struct stx_op *op, struct issuer *issuer, struct error *err);

/* The served certificate that signed the leaf, or NULL. Borrowed. */
X509 *signer_of_leaf(STACK_OF(X509) * served);
#endif
