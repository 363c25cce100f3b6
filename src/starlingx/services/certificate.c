#include "starlingx/services/certificate.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "sys/net.h"

void sysinv_handshake(struct stx_op *op, probe_run_step *next)
{
    const char *address = op->catalog.addresses[SERVICE_SYSINV];
    char *host = NULL;
    uint16_t port;
    if (!address || net_split(address, &host, &port, &op->failure) < 0) {
        stx_op_fail(op, "Keystone's catalog gives sysinv no admin endpoint with HTTPS");
        return;
    }
    json_put_text(op->notes, "host", host);
    probe_run_handshake(op->run, address, host, next);
    free(host);
}

bool note_issuer(struct stx_op *op)
{
    const struct fleet *fleet = core_fleet(op->stx->core);
    const struct subcloud *subcloud = index_find(&fleet->subclouds, op->subcloud);
    const char *name = subcloud ? starlingx_issuer(&subcloud->spec) : NULL;
    const struct entry *secret = name ? index_find(&fleet->secrets, name) : NULL;
    if (name)
        json_put_text(op->notes, "issuer", name);
    if (secret)
        json_put_text(op->notes, "issuer_secret", json_get_text(secret->body, "value"));
    return name != NULL;
}

int read_noted_issuer(const struct stx_op *op, struct issuer *issuer, struct error *err)
{
    if (issuer_read(issuer, json_get_text(op->notes, "issuer_secret"), err) == 0)
        return 0;
    return error_prefix(err, "the secret %s cannot be its issuer",
                        json_get_text(op->notes, "issuer"));
}

X509 *signer_of_leaf(STACK_OF(X509) * served)
{
    X509 *leaf = sk_X509_value(served, 0), *signer = NULL;
    for (int i = 1; !signer && i < sk_X509_num(served); i++) {
        X509 *each = sk_X509_value(served, i);
        if (X509_check_issued(each, leaf) == X509_V_OK &&
            X509_verify(leaf, X509_get0_pubkey(each)) == 1)
            signer = each;
    }
    ERR_clear_error();
    return signer;
}
