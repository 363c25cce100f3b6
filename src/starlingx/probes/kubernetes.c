/* The cluster's version and root CA, as sysinv and fm know them. */
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/digest.h"
#include "starlingx/probes/probes.h"
#include "starlingx/services/alarms.h"

#define ROOT_CA_ENTITY "system.certificate.kubernetes-root-ca"
#define ISSUER_HASH_BYTES 8

/* sysinv lists the versions in order. It has no target while the hosts run different ones with no
 * upgrade open, and the latest of those then stands for the cluster. */
static json_t *version_of_cluster(json_t *rows)
{
    json_t *row, *partial = NULL;
    size_t i;
    json_array_foreach(rows, i, row) {
        if (json_get_flag(row, "target"))
            return row;
        if (text_equal(json_get_text(row, "state"), "partial"))
            partial = row;
    }
    return partial;
}

static void take_versions(struct stx_op *op)
{
    json_t *target = version_of_cluster(op->reply);
    if (!json_get_text(target, "version") || !json_get_text(target, "state")) {
        stx_op_fail_for_key(op, "target");
        return;
    }
    json_put(op->notes, "cluster", fact_text(target, "version"));
    json_put(op->notes, "state", fact_text(target, "state"));
    stx_op_conclude(op, json_incref(op->notes));
}

static void take_upgrades(struct stx_op *op)
{
    json_t *upgrade = json_array_get(op->reply, 0), *state = fact_text(upgrade, "state");
    if (upgrade)
        json_put(op->notes, "upgrade", state ? state : json_string("unknown"));
    stx_op_list(op, SERVICE_SYSINV, "/v1/kube_versions", "kube_versions", take_versions);
}

void probe_kubernetes(struct stx_op *op)
{
    stx_op_list(op, SERVICE_SYSINV, "/v1/kube_upgrade", "kube_upgrades", take_upgrades);
}

/* "/CN=kubernetes", in the certificate's order and with nothing escaped. */
static void write_issuer(struct buf *out, const X509 *certificate)
{
    const X509_NAME *issuer = X509_get_issuer_name(certificate);
    for (int i = 0; i < X509_NAME_entry_count(issuer); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(issuer, i);
        const ASN1_STRING *value = X509_NAME_ENTRY_get_data(entry);
        buf_printf(out, "/%s=", OBJ_nid2sn(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry))));
        buf_add(out, ASN1_STRING_get0_data(value), (size_t)ASN1_STRING_length(value));
    }
}

/* As sysinv writes it: the start of the issuer's MD5, a dash, and the serial number in decimal. */
static json_t *certificate_id(const X509 *certificate)
{
    struct buf issuer = {0};
    unsigned char hash[EVP_MAX_MD_SIZE];
    char hex[2 * ISSUER_HASH_BYTES + 1];
    write_issuer(&issuer, certificate);
    const EVP_MD *md5 = digest_md5();
    bool hashed = md5 && EVP_Digest(buf_text(&issuer), issuer.length, hash, NULL, md5, NULL) == 1;
    buf_fini(&issuer);
    if (!hashed)
        return NULL;
    hex_encode(hex, hash, ISSUER_HASH_BYTES);
    BIGNUM *serial = ASN1_INTEGER_to_BN(X509_get0_serialNumber(certificate), NULL);
    char *decimal = serial ? BN_bn2dec(serial) : NULL;
    json_t *id = decimal ? json_sprintf("%s-%s", hex, decimal) : NULL;
    OPENSSL_free(decimal);
    BN_free(serial);
    return id;
}

static json_t *id_of_first(const char *pem)
{
    char no_password[] = "";
    BIO *text = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, no_password);
    json_t *id = certificate ? certificate_id(certificate) : NULL;
    X509_free(certificate);
    BIO_free(text);
    ERR_clear_error();
    return id;
}

static void take_id(struct stx_op *op)
{
    json_t *root_id = id_of_first(json_get_text(op->run->input, "root"));
    if (!root_id) {
        stx_op_fail(op, "cannot work out the id of `root`; is it a PEM certificate?");
        return;
    }
    json_put(op->notes, "root_id", root_id);
    if (!*json_get_text_or(op->reply, "cert_id", "")) {
        stx_op_fail_for_key(op, "cert_id");
        return;
    }
    json_put(op->notes, "id", fact_text(op->reply, "cert_id"));
    stx_op_conclude(op, json_incref(op->notes));
}

/* 22.12 lacks the route, and takes its name for a malformed UUID. An alarm is still a verdict. */
static void take_no_id(struct stx_op *op)
{
    if (op->status != HTTP_BAD_REQUEST)
        probe_run_fail(op->run, &op->failure);
    else if (text_equal(json_get_text(op->notes, "validity"), "good"))
        stx_op_fail(op, "sysinv does not tell which root CA it has before release 9; check "
                        "this subcloud without `root`, or give its API server's `url`");
    else
        stx_op_conclude(op, json_incref(op->notes));
}

static bool has_root_alarm(json_t *alarms, const char *id)
{
    size_t i;
    json_t *alarm;
    json_array_foreach(alarms, i, alarm) {
        if (text_equal(json_get_text(alarm, "alarm_id"), id) &&
            text_equal(json_get_text(alarm, "entity_instance_id"), ROOT_CA_ENTITY))
            return true;
    }
    return false;
}

static void take_alarms(struct stx_op *op)
{
    json_put_text(op->notes, "validity",
                  has_root_alarm(op->reply, "500.210")   ? "expired"
                  : has_root_alarm(op->reply, "500.200") ? "expiring"
                                                         : "good");
    if (json_get_text(op->run->input, "root"))
        stx_op_send(op,
                    (struct stx_request){.service = SERVICE_SYSINV,
                                         .path = "/v1/kube_rootca_update/get_cert_id",
                                         .rescue = take_no_id},
                    take_id);
    else
        stx_op_conclude(op, json_incref(op->notes));
}

void probe_kube_rootca(struct stx_op *op)
{
    fm_list_alarms(op, take_alarms);
}
