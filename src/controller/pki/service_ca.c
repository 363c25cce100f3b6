#include "controller/pki/service_ca.h"

#include <stdlib.h>
#include <string.h>

#include "checks/certificate.h"
#include "checks/kinds.h"
#include "controller/pki/roots.h"
#include "probes/frame/execute.h"
#include "probes/net/trust.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/pki.h"

#define CERTIFICATE_FILE "service-ca.pem"

/* X.509's bound. A longer name is only among the alternative names. */
#define COMMON_NAME_BYTES_MAX 64

struct service_ca {
    struct root_pair pair;
    char *pem;
};

json_t *service_ca_create_record(struct error *err)
{
    struct root_pair pair;
    json_t *record =
        root_pair_make(&pair, ROOT_FOR_SERVICES, err) < 0 ? NULL : root_pair_json(&pair);
    root_pair_fini(&pair);
    return record;
}

struct service_ca *service_ca_open(const json_t *record, const char *data_folder, struct error *err)
{
    struct service_ca *ca = NEW(struct service_ca);
    char *path = xasprintf("%s/" CERTIFICATE_FILE, data_folder);
    if (root_pair_read(&ca->pair, record, err) == 0)
        ca->pem = pki_certificate_pem(ca->pair.certificate);
    else
        error_prefix(err, "the record " SERVICE_CA_KEY " is damaged");
    if (!ca->pem || file_update(path, ca->pem, 0644, err) < 0) {
        service_ca_free(ca);
        ca = NULL;
    }
    free(path);
    return ca;
}

void service_ca_free(struct service_ca *ca)
{
    if (!ca)
        return;
    root_pair_fini(&ca->pair);
    free(ca->pem);
    free(ca);
}

const char *service_ca_pem(const struct service_ca *ca)
{
    return ca->pem;
}

char *service_ca_issue(const struct service_ca *ca, const char *request, json_t *spec,
                       struct error *err)
{
    EVP_PKEY *key = pki_request_key(request, err);
    if (!key)
        return NULL;
    const char **names = probe_read_argv(json_object_get(spec, "names"));
    int64_t now_wall_ms = clock_now().wall_ms;
    const struct pki_subject subject = {
        .role = PKI_SERVER,
        .key = key,
        .common_name = strlen(names[0]) <= COMMON_NAME_BYTES_MAX ? names[0] : "Muster service",
        .hosts = names,
        .from_wall_ms = now_wall_ms - CERTIFICATE_BACKDATING_MS,
        .until_wall_ms = now_wall_ms + certificate_lifetime_ms(spec),
    };
    X509 *certificate = pki_issue(&subject, ca->pair.certificate, ca->pair.key, err);
    char *pem = certificate ? pki_certificate_pem(certificate) : NULL;
    X509_free(certificate);
    free(names);
    EVP_PKEY_free(key);
    return pem;
}

json_t *service_ca_add_to_input(const struct service_ca *ca, const char *kind, json_t *input)
{
    if (!text_equal(kind, certificate_kind.name) &&
        !text_equal(json_get_text(input, "ca"), OWN_CA_WORD))
        return json_incref(input);
    json_t *supplied = json_copy(input);
    json_put_text(supplied, OWN_CA_KEY, ca->pem);
    return supplied;
}
