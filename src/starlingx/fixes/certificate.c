/* Gives a subcloud a new intermediate CA, and waits until its endpoints serve it.
 *
 * The key exists here only until it has been sent. A delivery that fails ends the fix, and the core
 * (core/draft/auto_fix.h) starts another, with a new key. */
#include <string.h>

#include "starlingx/fixes/fixes.h"
#include "starlingx/services/certificate.h"
#include "sys/clock.h"

#define RENEW_PATH "/v1/certificate/certificate_renew"
#define KEY_EXCERPT_BYTES 16 /* No honest sentence shares this many in a row with a key. */

/* A service may quote the request in a complaint, which readers and the log then get. */
static void cut_at_key(char *text, const char *key)
{
    for (size_t at = 0, length = strlen(text); at + KEY_EXCERPT_BYTES <= length; at++) {
        if (memmem(key, strlen(key), text + at, KEY_EXCERPT_BYTES)) {
            memcpy(text + at, "...", sizeof("..."));
            return;
        }
    }
}

static void not_delivered(struct stx_op *op)
{
    cut_at_key(op->failure.text,
               json_get_text(json_object_get(op->notes, "delivery"), "sc_ca_key"));
    fix_fail(op, "the new intermediate was not delivered: %s", op->failure.text);
}

static void delivered(struct stx_op *op)
{
    if (!text_equal(json_get_text(op->reply, "result"), "OK")) {
        fix_fail(op, "sysinv did not say that it has taken the new intermediate");
        return;
    }
    xstrset(&op->fix->delivered, json_get_text(op->notes, "fingerprint"));
    fix_wait(op, "it has taken the new intermediate");
}

static void deliver(struct probe_run *run)
{
    struct stx_op *op = run->state;
    stx_op_send(op,
                (struct stx_request){.service = SERVICE_SYSINV,
                                     .method = "POST",
                                     .path = RENEW_PATH,
                                     .body = json_incref(json_object_get(op->notes, "delivery")),
                                     .rescue = not_delivered,
                                     .timeout_ms = op->fix->order.audit_timeout_ms},
                delivered);
}

/* This runs on a thread. */
static int issue(struct probe_run *run, struct error *err)
{
    struct stx_op *op = run->state;
    struct issuer issuer;
    struct digest fingerprint;
    json_t *delivery = NULL;
    if (read_noted_issuer(op, &issuer, err) == 0)
        delivery = issuer_make_delivery(&issuer, op->catalog.region, clock_now().wall_ms,
                                        &fingerprint, err);
    issuer_fini(&issuer);
    if (!delivery)
        return -1;
    json_put(op->notes, "delivery", delivery);
    json_put_text(op->notes, "fingerprint", fingerprint.hex);
    return 0;
}

static void prepare(struct stx_op *op)
{
    if (note_issuer(op))
        probe_run_offload(op->run, issue, deliver);
    else
        fix_fail(op, "the subcloud no longer has an `issuer`");
}

static void take_chain(struct probe_run *run)
{
    struct stx_op *op = run->state;
    X509 *signer = signer_of_leaf(run->served);
    if (signer && text_equal(pki_certificate_fingerprint(signer).hex, op->fix->delivered))
        fix_end(op, FIX_DONE);
    else
        fix_wait(op, "it has taken the new intermediate, but sysinv does not serve it; see "
                     "cert-manager and cert-mon there");
}

static void confirm(struct stx_op *op)
{
    sysinv_handshake(op, take_chain);
}

void fix_certificate(struct stx_op *op)
{
    struct stx_fix *fix = op->fix;
    if (fix->delivered) /* It is too late for an abort. */
        stx_op_log_in(op, confirm);
    else if (fix->claim == CLAIM_RESUMED || fix->abort) /* An audit tells what is left to do. */
        fix_end(op, FIX_NOT_STARTED);
    else
        stx_op_log_in(op, prepare);
}
