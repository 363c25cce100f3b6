#include "controller/service_ca.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks/certificate.h"
#include "checks/kinds.h"
#include "probes/probe.h"
#include "probes/trust.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/pki.h"

/* The key's file holds the certificate too, so one rename makes the CA. The other is a copy. */
#define KEY_FILE "service-ca.key"
#define CERTIFICATE_FILE "service-ca.pem"

#define CA_LIFETIME_MS (30 * 365 * DAY_MS)
#define CA_BACKDATING_MS DAY_MS
#define COMMON_NAME_BYTES_MAX 64

struct service_ca {
    X509 *certificate;
    EVP_PKEY *key;
    char *pem;
};

static int create(struct service_ca *ca, const char *path, struct error *err)
{
    if (!(ca->key = pki_key_new(err)))
        return -1;
    char name[COMMON_NAME_BYTES_MAX];
    snprintf(name, sizeof(name), "Muster service CA %.12s", pki_key_fingerprint(ca->key).hex);
    int64_t now_wall_ms = clock_now().wall_ms;
    const struct pki_subject subject = {.role = PKI_AUTHORITY,
                                        .key = ca->key,
                                        .common_name = name,
                                        .from_wall_ms = now_wall_ms - CA_BACKDATING_MS,
                                        .until_wall_ms = now_wall_ms + CA_LIFETIME_MS};
    if (!(ca->certificate = pki_issue(&subject, NULL, ca->key, err)))
        return -1;
    char *key = pki_key_pem(ca->key), *certificate = pki_certificate_pem(ca->certificate);
    char *both = xasprintf("%s%s", key, certificate);
    int rc = file_replace(path, both, strlen(both), 0600, err);
    free(both);
    free(certificate);
    free(key);
    return rc;
}

static int parse(struct service_ca *ca, const char *text, struct error *err)
{
    if (!(ca->key = pki_key_parse(text, err)) ||
        !(ca->certificate = pki_certificate_parse(text, err)))
        return -1;
    return X509_check_private_key(ca->certificate, ca->key)
               ? 0
               : error_set(err, "its key and certificate do not match");
}

/* Once the certificate has been published clients may trust it, so it is never replaced unasked. */
static int load_or_create(struct service_ca *ca, const char *path, bool published,
                          struct error *err)
{
    struct buf text = {0};
    int rc = file_read(path, PKI_PEM_BYTES_MAX, &text, err);
    if (rc < 0 && err->kind == ERROR_NOT_FOUND && !published)
        rc = create(ca, path, err);
    else if (rc < 0 || parse(ca, buf_text(&text), err) < 0)
        rc = error_prefix(err,
                          "restore %s from a backup, or delete it and " CERTIFICATE_FILE
                          " to give every service a certificate from a new CA",
                          path);
    buf_fini(&text);
    return rc;
}

/* Writes only if it must, so that a full disk stops no start. */
static int publish(struct service_ca *ca, const char *path, struct error *err)
{
    struct error ignored;
    struct buf text = {0};
    ca->pem = pki_certificate_pem(ca->certificate);
    bool current = file_read(path, PKI_PEM_BYTES_MAX, &text, &ignored) == 0 &&
                   text_equal(buf_text(&text), ca->pem);
    buf_fini(&text);
    return current ? 0 : file_replace(path, ca->pem, strlen(ca->pem), 0644, err);
}

struct service_ca *service_ca_open(const char *data_folder, struct error *err)
{
    struct service_ca *ca = NEW(struct service_ca);
    char *key_path = xasprintf("%s/" KEY_FILE, data_folder);
    char *public_path = xasprintf("%s/" CERTIFICATE_FILE, data_folder);
    if (load_or_create(ca, key_path, access(public_path, F_OK) == 0, err) < 0 ||
        publish(ca, public_path, err) < 0) {
        service_ca_free(ca);
        ca = NULL;
    }
    free(public_path);
    free(key_path);
    return ca;
}

void service_ca_free(struct service_ca *ca)
{
    if (!ca)
        return;
    X509_free(ca->certificate);
    EVP_PKEY_free(ca->key);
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
    X509 *certificate = pki_issue(&subject, ca->certificate, ca->key, err);
    char *pem = certificate ? pki_certificate_pem(certificate) : NULL;
    X509_free(certificate);
    free(names);
    EVP_PKEY_free(key);
    return pem;
}

json_t *service_ca_supply(const struct service_ca *ca, const char *kind, json_t *input)
{
    if (!text_equal(kind, certificate_kind.name) &&
        !text_equal(json_get_text(input, "ca"), OWN_CA_WORD))
        return json_incref(input);
    json_t *supplied = json_copy(input);
    json_put_text(supplied, OWN_CA_KEY, ca->pem);
    return supplied;
}
