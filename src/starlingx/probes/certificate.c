/* The chain of certificates that a subcloud's admin endpoints serve. */
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "probes/net/chain.h"
#include "probes/net/trust.h"
#include "starlingx/probes/probes.h"
#include "starlingx/services/certificate.h"
#include "sys/net.h"

void shake_hands_with_sysinv(struct errand *errand, inquiry_step *next)
{
    const char *address = errand->catalog.addresses[SERVICE_SYSINV];
    char *host = NULL;
    uint16_t port;
    if (!address || net_split(address, &host, &port, &errand->failure) < 0) {
        errand_fail(errand, "Keystone's catalog gives sysinv no admin endpoint with HTTPS");
        return;
    }
    json_put_text(errand->notes, "host", host);
    inquiry_handshake(errand->inquiry, address, host, next);
    free(host);
}

bool note_issuer(struct errand *errand)
{
    const struct fleet *fleet = &errand->stx->core->fleet;
    const struct subcloud *subcloud = index_find(&fleet->subclouds, errand->subcloud);
    const char *name = subcloud ? subcloud->spec.issuer : NULL;
    const struct entry *secret = name ? index_find(&fleet->secrets, name) : NULL;
    if (name)
        json_put_text(errand->notes, "issuer", name);
    if (secret)
        json_put_text(errand->notes, "issuer_secret", json_get_text(secret->body, "value"));
    return name != NULL;
}

int read_noted_issuer(const struct errand *errand, struct issuer *issuer, struct error *err)
{
    if (issuer_read(issuer, json_get_text(errand->notes, "issuer_secret"), err) == 0)
        return 0;
    return error_prefix(err, "the secret %s cannot be its issuer",
                        json_get_text(errand->notes, "issuer"));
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
static bool is_another_subclouds(const struct errand *errand, const X509 *intermediate)
{
    struct phrase name = pki_common_name(X509_get_subject_name(intermediate));
    char *by_region = intermediate_name(errand->catalog.region);
    char *by_name = intermediate_name(errand->subcloud);
    bool own = text_equal(name.text, by_region) || text_equal(name.text, by_name);
    free(by_region);
    free(by_name);
    return !own && is_intermediate_name(name.text);
}

static void examine_under_root(struct inquiry *inquiry, X509 *root)
{
    const struct errand *errand = inquiry->state;
    X509_STORE *only_root = X509_STORE_new();
    if (!only_root || !X509_STORE_add_cert(only_root, root))
        abort(); /* Out of memory. */
    inquiry->facts =
        chain_examine(inquiry->served, only_root, json_get_text(errand->notes, "host"));
    X509_STORE_free(only_root);
    json_put(inquiry->facts, "root", describe(root));

    X509 *signer = signer_of_leaf(inquiry->served);
    if (!signer || X509_self_signed(signer, 0) == 1)
        return;
    json_t *intermediate = describe(signer);
    if (is_another_subclouds(errand, signer))
        json_put_flag(intermediate, "of_another", true);
    json_put(inquiry->facts, "intermediate", intermediate);
}

/* On a thread. */
static int examine_with_ca(struct inquiry *inquiry, struct error *err)
{
    const struct errand *errand = inquiry->state;
    if (!inquiry->trusted && !(inquiry->trusted = trust_get(inquiry->trust_cache, NULL, err)))
        return -1;
    inquiry->facts =
        chain_examine(inquiry->served, inquiry->trusted, json_get_text(errand->notes, "host"));
    return 0;
}

/* On a thread. A fault in the secret must not hide that the chain is about to expire. */
static int examine_with_issuer(struct inquiry *inquiry, struct error *err)
{
    struct issuer issuer;
    struct error fault;
    int rc = 0;
    if (read_noted_issuer(inquiry->state, &issuer, &fault) == 0)
        examine_under_root(inquiry, issuer.root);
    else if ((rc = examine_with_ca(inquiry, err)) == 0)
        json_put_text(inquiry->facts, "bad_issuer", fault.text);
    issuer_fini(&issuer);
    return rc;
}

static void take_chain(struct inquiry *inquiry)
{
    inquiry_offload(inquiry, note_issuer(inquiry->state) ? examine_with_issuer : examine_with_ca,
                    inquiry_conclude);
}

static void shake_hands(struct errand *errand)
{
    shake_hands_with_sysinv(errand, take_chain);
}

void probe_certificate(struct errand *errand)
{
    errand_log_in(errand, shake_hands);
}
