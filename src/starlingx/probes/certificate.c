/* The chain of certificates that a subcloud's admin endpoints serve. */
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "probes/net/chain.h"
#include "probes/net/trust.h"
#include "starlingx/probes/probes.h"
#include "starlingx/services/certificate.h"

static json_t *describe(const X509 *certificate)
{
    struct pki_dates dates = pki_certificate_dates(certificate);
    struct phrase raw = pki_common_name(X509_get_subject_name(certificate));
    json_t *named = json_pack("{so}", "name", json_text(raw.text));
    json_t *facts =
        json_pack("{so* sI sI}", "name", fact_text(named, "name"), "from",
                  (json_int_t)dates.from_wall_ms, "until", (json_int_t)dates.until_wall_ms);
    json_decref(named);
    return facts;
}

/* Every subcloud holds the key of an intermediate that could sign for any other. StarlingX names
 * each after its subcloud's region, and did so after the subcloud itself before release 9. */
static bool is_another_subclouds(const struct stx_op *op, const X509 *intermediate)
{
    struct phrase name = pki_common_name(X509_get_subject_name(intermediate));
    char *by_region = intermediate_name(op->catalog.region);
    char *by_name = intermediate_name(op->subcloud);
    bool own = text_equal(name.text, by_region) || text_equal(name.text, by_name);
    free(by_region);
    free(by_name);
    return !own && is_intermediate_name(name.text);
}

static void examine_under_root(struct probe_run *run, X509 *root)
{
    const struct stx_op *op = run->state;
    X509_STORE *only_root = X509_STORE_new();
    if (!only_root || !X509_STORE_add_cert(only_root, root))
        abort(); /* Out of memory. */
    run->facts = chain_examine(run->served, only_root, json_get_text(op->notes, "host"));
    X509_STORE_free(only_root);
    json_put(run->facts, "root", describe(root));

    X509 *signer = signer_of_leaf(run->served);
    if (!signer || X509_self_signed(signer, 0) == 1)
        return;
    json_t *intermediate = describe(signer);
    if (is_another_subclouds(op, signer))
        json_put_flag(intermediate, "of_another", true);
    json_put(run->facts, "intermediate", intermediate);
}

/* This runs on a thread. */
static int examine_with_ca(struct probe_run *run, struct error *err)
{
    const struct stx_op *op = run->state;
    if (!run->trusted && !(run->trusted = trust_get(run->trust_cache, NULL, err)))
        return -1;
    run->facts = chain_examine(run->served, run->trusted, json_get_text(op->notes, "host"));
    return 0;
}

/* This runs on a thread. A fault in the secret must not hide that the chain is about to expire. */
static int examine_with_issuer(struct probe_run *run, struct error *err)
{
    struct issuer issuer;
    struct error fault;
    int rc = 0;
    if (read_noted_issuer(run->state, &issuer, &fault) == 0)
        examine_under_root(run, issuer.root);
    else if ((rc = examine_with_ca(run, err)) == 0)
        json_put_text(run->facts, "bad_issuer", fault.text);
    issuer_fini(&issuer);
    return rc;
}

static void take_chain(struct probe_run *run)
{
    probe_run_offload(run, note_issuer(run->state) ? examine_with_issuer : examine_with_ca,
                      probe_run_conclude);
}

static void shake_hands(struct stx_op *op)
{
    sysinv_handshake(op, take_chain);
}

void probe_certificate(struct stx_op *op)
{
    stx_op_log_in(op, shake_hands);
}
