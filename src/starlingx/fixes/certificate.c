/* Gives a subcloud a new intermediate CA, and waits until its endpoints serve it.
 *
 * The key exists here only until it has been sent. A delivery that fails ends the fix, and the core
 * (core/renewal.h) starts another, with a new key. */
#include <string.h>

#include "starlingx/services/certificate.h"
#include "starlingx/strategy/fix.h"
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

static void not_delivered(struct errand *errand)
{
    cut_at_key(errand->failure.text,
               json_get_text(json_object_get(errand->notes, "delivery"), "sc_ca_key"));
    fix_fail(errand, "the new intermediate was not delivered: %s", errand->failure.text);
}

static void delivered(struct errand *errand)
{
    if (!text_equal(json_get_text(errand->reply, "result"), "OK")) {
        fix_fail(errand, "sysinv did not say that it has taken the new intermediate");
        return;
    }
    xstrset(&errand->fix->delivered, json_get_text(errand->notes, "fingerprint"));
    fix_wait(errand, "it has taken the new intermediate");
}

static void deliver(struct inquiry *inquiry)
{
    struct errand *errand = inquiry->state;
    errand_ask(
        errand,
        (struct question){.service = SERVICE_SYSINV,
                          .method = "POST",
                          .path = RENEW_PATH,
                          .body = json_incref(json_object_get(errand->notes, "delivery")),
                          .rescue = not_delivered,
                          .timeout_ms = json_get_int(errand->fix->order, "audit_timeout_ms", 0)},
        delivered);
}

/* On a thread. */
static int issue(struct inquiry *inquiry, struct error *err)
{
    struct errand *errand = inquiry->state;
    struct issuer issuer;
    struct digest fingerprint;
    json_t *delivery = NULL;
    if (read_noted_issuer(errand, &issuer, err) == 0)
        delivery = issuer_make_delivery(&issuer, errand->catalog.region, clock_now().wall_ms,
                                        &fingerprint, err);
    issuer_fini(&issuer);
    if (!delivery)
        return -1;
    json_put(errand->notes, "delivery", delivery);
    json_put_text(errand->notes, "fingerprint", fingerprint.hex);
    return 0;
}

static void prepare(struct errand *errand)
{
    if (note_issuer(errand))
        inquiry_offload(errand->inquiry, issue, deliver);
    else
        fix_fail(errand, "the subcloud no longer has an `issuer`");
}

static void take_chain(struct inquiry *inquiry)
{
    struct errand *errand = inquiry->state;
    X509 *signer = signer_of_leaf(inquiry->served);
    if (signer && text_equal(pki_certificate_fingerprint(signer).hex, errand->fix->delivered))
        fix_end(errand, FIX_DONE);
    else
        fix_wait(errand, "it has taken the new intermediate, but sysinv does not serve it; see "
                         "cert-manager and cert-mon there");
}

static void confirm(struct errand *errand)
{
    shake_hands_with_sysinv(errand, take_chain);
}

void fix_certificate(struct errand *errand)
{
    struct stx_fix *fix = errand->fix;
    if (fix->delivered) /* Too late for an abort. */
        errand_log_in(errand, confirm);
    else if (fix->claim == CLAIM_RESUMED || fix->abort) /* An audit tells what is left to do. */
        fix_end(errand, FIX_NOT_STARTED);
    else
        errand_log_in(errand, prepare);
}
