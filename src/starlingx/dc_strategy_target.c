/* dcmanager names a strategy's goal in its options. Muster keeps it in the check. */
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "checks/patch.h"
#include "starlingx/dc_strategy.h"

static int set_version(const struct check *check, const char *version, struct change *change,
                       struct error *err)
{
    const char *old = json_get_text_or(check->spec.json, "version", "");
    if (text_equal(old + (*old == 'v'), version + (*version == 'v')))
        return 0;
    if (strchr(old, '$') || strchr(version, '$'))
        return error_as(err, ERROR_CONFLICT,
                        "the version of the check %s would differ by subcloud; set it in the fleet "
                        "file, and leave --to-version out",
                        check->name);
    json_t *written = json_copy(check->spec.json);
    json_put(written, "version", json_sprintf("v%s", version + (*version == 'v')));
    json_t *spec = check_spec_read(written, err);
    json_decref(written);
    if (!spec)
        return -1;
    batch_put(&change->batch, spec, "check/%s", check->name);
    return 1;
}

/* As the CLI takes one: "C=CA O=Example CN=root". */
static void write_subject(struct buf *out, const X509 *certificate)
{
    const X509_NAME *name = X509_get_subject_name(certificate);
    for (int i = 0; i < X509_NAME_entry_count(name); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(name, i);
        const ASN1_STRING *value = X509_NAME_ENTRY_get_data(entry);
        const char *key = OBJ_nid2sn(OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)));
        buf_printf(out, "%s%s=%.*s", i ? " " : "", key, ASN1_STRING_length(value),
                   (const char *)ASN1_STRING_get0_data(value));
    }
}

/* A root that a subcloud made up for itself would be out of sync for ever, so these two options can
 * only describe the check's. */
static int check_root(const struct check *check, const char *subject, const char *expiry,
                      struct error *err)
{
    BIO *pem = BIO_new_mem_buf(json_get_text_or(check->spec.json, "root", ""), -1);
    X509 *root = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    struct buf own_subject = {0};
    struct phrase own_expiry = {""};
    struct tm ends;
    if (root && ASN1_TIME_to_tm(X509_get0_notAfter(root), &ends)) {
        write_subject(&own_subject, root);
        own_expiry = time_text((int64_t)timegm(&ends) * SECOND_MS);
        own_expiry.text[strlen("YYYY-MM-DD")] = '\0';
    }
    int rc = 0;
    if ((subject && !text_equal(subject, buf_text(&own_subject))) ||
        (expiry && !text_equal(expiry, own_expiry.text)))
        rc = error_as(err, ERROR_CONFLICT,
                      "Muster makes no root CA: it installs the `root` of the check %s, which has "
                      "the subject \"%.200s\" and expires on %s. Put the one that you want there",
                      check->name, buf_text(&own_subject), own_expiry.text);
    buf_fini(&own_subject);
    X509_free(root);
    BIO_free(pem);
    return rc;
}

static bool builds_on(json_t *catalogue, const char *id, const char *other)
{
    json_t *chain = json_object();
    patch_order(catalogue, id, chain);
    bool found = json_object_get(chain, other) != NULL;
    json_decref(chain);
    return found;
}

/* A rollout installs all that is applied, so the release must be that and no more. */
static int check_release(json_t *catalogue, const char *release, struct error *err)
{
    json_t *item = json_object_get(catalogue, release);
    if (!item || !patch_is_applied(item))
        return error_as(err, ERROR_CONFLICT,
                        "%.100s is not an applied patch; upload and apply it first. Muster does no "
                        "major upgrades",
                        release);
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (patch_is_applied(item) && !text_equal(id, release) && builds_on(catalogue, id, release))
            return error_as(err, ERROR_CONFLICT,
                            "the later patch %s is applied too and would be installed; name that "
                            "one, or remove it",
                            id);
    }
    return 0;
}

int dc_target_apply(const struct check *check, const json_t *body, struct change *change,
                    struct error *err)
{
    const char *version = json_get_text(body, "to-version");
    const char *release = json_get_text(body, "release_id");
    const char *subject = json_get_text(body, "subject");
    const char *expiry = json_get_text(body, "expiry-date");
    if (version)
        return set_version(check, version, change, err);
    if (release)
        return check_release(check->spec.catalogue, release, err);
    return subject || expiry ? check_root(check, subject, expiry, err) : 0;
}
