#include "probes/certificate/fix.h"

#include <poll.h>
#include <stdlib.h>

#include "base/rng.h"
#include "probes/certificate/files.h"
#include "probes/certificate/install.h"
#include "probes/certificate/reload.h"
#include "probes/certificate/served.h"
#include "sys/clock.h"
#include "sys/pki.h"

/* After the reload, one handshake that hangs must not use up the fix's time. Handshakes are
 * repeated, with a growing pause, until the fix's deadline fails it. */
#define HANDSHAKE_MS_MAX (10 * SECOND_MS)
#define POLL_FIRST_MS 50
#define POLL_MAX_MS (2 * SECOND_MS)

/* Before the files, so that the undo reloads whatever becomes of them. */
static int save_reload(struct fix_context *context, json_t *input, struct error *err)
{
    struct saving *saving = &context->saving;
    json_t *entry = json_pack("{sO? sO*}", "cert_file", json_object_get(input, "cert_file"),
                              "reload", json_object_get(input, "reload"));
    return saving_add(saving, "certificate", entry, err);
}

static int install(struct fix_context *context, json_t *input, const char *certificate,
                   const EVP_PKEY *key, struct error *err)
{
    struct saving *saving = &context->saving;
    if (saving_is_wanted(saving) && save_reload(context, input, err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    return certificate_install(context, input, certificate, key, err);
}

static int issue(struct fix_context *context, json_t *input, struct error *err)
{
    EVP_PKEY *key = pki_key_new(err);
    char *request = key ? pki_request_new(key, err) : NULL;
    char *certificate = request ? context->sign(context, request, err) : NULL;
    int rc = certificate ? install(context, input, certificate, key, err)
                         : saving_fail_untouched(&context->saving);
    free(certificate);
    free(request);
    EVP_PKEY_free(key);
    return rc;
}

static int check_served(const struct probe_context *host, json_t *input, const X509 *stored,
                        struct error *err)
{
    char *pem = pki_certificate_pem(stored);
    int64_t timeout_ms = min_ms(host->deadline_ms - clock_mono_ms(), HANDSHAKE_MS_MAX);
    json_t *served = certificate_ask_service(host, input, pem, timeout_ms, err);
    const char *sha256 = json_get_text(json_object_get(served, "leaf"), "sha256");
    int rc = served ? 0 : -1;
    if (served && !text_equal(sha256, pki_certificate_fingerprint(stored).hex))
        rc = error_set(err, "%s still presents another", json_get_text(input, "address"));
    json_decref(served);
    free(pem);
    return rc;
}

/* This never fails with ERROR_UNAVAILABLE, for which the worker would kill a service that the
 * reload started. */
static int poll_until_served(const struct probe_context *host, json_t *input, const X509 *stored,
                             struct error *err)
{
    struct error last;
    for (uint64_t tries = 1; check_served(host, input, stored, &last) < 0; tries++) {
        int64_t pause_ms = backoff_ms(POLL_FIRST_MS, POLL_MAX_MS, tries);
        if (clock_mono_ms() + 2 * pause_ms >= host->deadline_ms)
            return error_set(err,
                             "the certificate is installed, but was not served before the "
                             "deadline (fix_timeout): %.500s",
                             last.text);
        poll(NULL, 0, (int)pause_ms);
    }
    return 0;
}

static int await_served(const struct probe_context *host, json_t *input, struct error *err)
{
    struct buf text = {0};
    const char *path = json_get_text_or(input, "cert_file", "");
    X509 *stored = certificate_read(&host->root, path, &text, err) == 0
                       ? pki_certificate_parse(buf_text(&text), err)
                       : NULL;
    int rc = stored ? poll_until_served(host, input, stored, err) : -1;
    X509_free(stored);
    buf_fini(&text);
    return rc;
}

int certificate_fix(struct fix_context *context, json_t *input, struct error *err)
{
    bool keep = clock_now().wall_ms < json_get_int(input, "keep_until_wall_ms", 0);
    if ((!keep && issue(context, input, err) < 0) || certificate_reload(context, input, err) < 0)
        return -1;
    return json_get_text(input, "address") ? await_served(&context->host, input, err) : 0;
}
