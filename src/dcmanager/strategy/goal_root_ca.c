#include "dcmanager/strategy/goal_root_ca.h"

#include <openssl/pem.h>
#include <string.h>
#include <time.h>

#include "core/fleet.h"

/* Write the subject in the form that the CLI takes: "C=CA O=Example CN=root". */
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

static int check_describes(const struct check *check, const X509 *root, const char *subject,
                           const char *expiry, struct error *err)
{
    struct buf own_subject = {0};
    struct tm ends = {0};
    write_subject(&own_subject, root);
    ASN1_TIME_to_tm(X509_get0_notAfter(root), &ends);
    struct phrase own_expiry = time_text((int64_t)timegm(&ends) * SECOND_MS);
    own_expiry.text[strlen("YYYY-MM-DD")] = '\0';
    int rc = 0;
    if ((subject && !text_equal(subject, buf_text(&own_subject))) ||
        (expiry && !text_equal(expiry, own_expiry.text)))
        rc = error_as(err, ERROR_CONFLICT,
                      "the check %s expects its `root`, which has the subject \"%.200s\" and "
                      "expires on %s. Put the one that you want there",
                      check->name, buf_text(&own_subject), own_expiry.text);
    buf_fini(&own_subject);
    return rc;
}

static int check_own_root(const struct check *check, const char *subject, const char *expiry,
                          struct error *err)
{
    BIO *pem = BIO_new_mem_buf(json_get_text(check->spec.json, "root"), -1);
    X509 *root = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    int rc =
        root ? check_describes(check, root, subject, expiry, err)
             : error_as(err, ERROR_CONFLICT,
                        "the check %s expects its `root`; leave --subject and --expiry-date out",
                        check->name);
    X509_free(root);
    BIO_free(pem);
    return rc;
}

static bool has_root(const struct check *check)
{
    return json_get_text(check->spec.json, "root") != NULL;
}

/* The core checks the option too, but would name a key that the CLI's user has never seen. */
static int check_form(const char *option, const char *rollout_key, const char *text,
                      struct error *err)
{
    if (!text)
        return 0;
    const struct field *field = schema_find(starlingx_option_fields, rollout_key);
    json_t *value = json_text(text);
    int rc = field->check(&value, err);
    json_decref(value);
    return rc < 0 ? error_prefix(err, "%s", option) : 0;
}

int dc_root_check(const struct fleet *fleet, const struct check *check, const json_t *extra,
                  const json_t *subclouds, struct error *err)
{
    const char *subject = json_get_text(extra, "subject");
    const char *expiry = json_get_text(extra, "expiry-date");
    if (!subject && !expiry)
        return 0;
    if (has_root(check))
        return check_own_root(check, subject, expiry, err);
    if (check_form("subject", "root_subject", subject, err) < 0 ||
        check_form("expiry-date", "root_expiry", expiry, err) < 0)
        return -1;
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (json_object_get(subclouds, subcloud->name) && !subcloud_is_polled(subcloud) &&
            index_find(&subcloud->rollups, check->name))
            return error_as(err, ERROR_CONFLICT,
                            "only a StarlingX subcloud makes a root CA from --subject and "
                            "--expiry-date, and %s is none; leave them out, or name a subcloud or "
                            "a group",
                            subcloud->name);
    }
    return 0;
}

json_t *dc_root_options(const struct fleet *fleet, const json_t *extra, const json_t *checks)
{
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const struct check *check =
            index_find(&fleet->checks, json_string_value(json_array_get(checks, i)));
        if (check && !has_root(check))
            return json_pack("{ss* ss*}", "root_subject", json_get_text(extra, "subject"),
                             "root_expiry", json_get_text(extra, "expiry-date"));
    }
    return json_object();
}
