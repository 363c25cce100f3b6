/* The kind `certificate`. Input: {"cert_file", "key_file", "names", "address"}. The facts:
 *   stored       as in chain.h, with the service CA as the trusted one; absent if the file has none
 *   key_matches  key_file holds its key
 *   names_match  it is for `names` and no others
 *   unreloaded   without `address`: a fix installed it and did not get through the reload
 *   served       with `address`: as in chain.h; or else `unreachable`, which says why
 *
 * The fix gets the input and `reload`. Until "keep_until_wall_ms" it leaves the files alone. */
#include "checks/certificate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_form.h"
#include "checks/chain.h"
#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"

/* All names go into one certificate, which every handshake carries. A spec with more is refused. */
#define NAMES_MAX 64
#define LIFETIME_DEFAULT_MS (90 * DAY_MS)
#define LIFETIME_MIN_MS (5 * SECOND_MS)
#define LIFETIME_MAX_MS (3650 * DAY_MS)

/* How much of the lifetime is left when renewal is due, and when it is overdue. The first is a
 * little over a third, so that with both defaults the renewal comes before a `tls` check warns. */
#define DUE_PERCENT 35
#define OVERDUE_PERCENT 15

static const struct field fields[] = {
    {.name = "cert_file", .flags = FIELD_REQUIRED | FIELD_INPUT},
    {.name = "key_file", .flags = FIELD_REQUIRED | FIELD_INPUT},
    {.name = "names", .type = FIELD_LIST, .flags = FIELD_REQUIRED | FIELD_INPUT},
    {.name = "lifetime", .type = FIELD_DURATION, .min = LIFETIME_MIN_MS, .max = LIFETIME_MAX_MS},
    {.name = "reload", .type = FIELD_ARGV, .flags = FIELD_PRIVATE},
    {.name = "address", .flags = FIELD_INPUT, .max = NAME_LENGTH_MAX + 8},
    {0},
};

int64_t certificate_lifetime_ms(json_t *spec)
{
    return json_get_duration_ms(spec, "lifetime", LIFETIME_DEFAULT_MS) / SECOND_MS * SECOND_MS;
}

/* A name may start with an underscore, as _ldap.example.org does. */
static bool is_certifiable(const char *name)
{
    struct error ignored;
    const char *host = text_starts_with(name, "*.") ? name + 2 : name;
    return host_name_check(host + (host[0] == '_'), &ignored) == 0 && !strstr(name, "..");
}

/* The name as the certificate is to have it, to be freed; or NULL. */
static char *read_name(const char *written, struct error *err)
{
    /* A host may be called 101 or 0xcafe, which are forms of IP addresses too. */
    bool is_hex = text_starts_with(written, "0x");
    bool is_bare_number = !written[strspn(written, is_hex ? "0123456789abcdefx" : "0123456789")];
    char *name = is_bare_number ? xstrdup(written) : host_for_tls(written, err);
    if (name && is_certifiable(name))
        return name;
    free(name);
    error_invalid(err, "\"%.200s\" is not a DNS name, *.NAME or an IP address", written);
    return NULL;
}

static int check_name(const char *written, struct error *err)
{
    char *name = read_name(written, err);
    int rc = name ? 0 : -1;
    free(name);
    return rc;
}

/* Text with a variable in it waits until it is `expanded`. */
static int check_text(json_t *value, int (*check)(const char *, struct error *), bool expanded,
                      struct error *err)
{
    const char *text = json_string_value(value);
    return !text || (!expanded && text_has_variable(text)) ? 0 : check(text, err);
}

static int check_spec(json_t *spec, bool expanded, struct error *err)
{
    static const struct {
        const char *key;
        int (*check)(const char *text, struct error *err);
    } rules[] = {{"cert_file", path_check}, {"key_file", path_check}, {"address", endpoint_check}};
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        if (check_text(json_object_get(spec, rules[i].key), rules[i].check, expanded, err) < 0)
            return error_within(err, rules[i].key);
    }
    json_t *names = json_object_get(spec, "names");
    size_t count = json_array_size(names);
    int rc = count >= 1 && count <= NAMES_MAX
                 ? 0
                 : error_invalid(err, "a certificate needs from 1 to %d names", NAMES_MAX);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = check_text(json_array_get(names, i), check_name, expanded, err);
    return rc < 0 ? error_within(err, "names") : 0;
}

static int validate(json_t *spec, struct error *err)
{
    return check_spec(spec, false, err);
}

static int bind(json_t *spec, struct error *err)
{
    if (check_spec(spec, true, err) < 0)
        return -1;
    json_t *written = json_object_get(spec, "names"), *names = json_array(), *seen = json_object();
    for (size_t i = 0; i < json_array_size(written); i++) {
        char *name = read_name(json_string_value(json_array_get(written, i)), err);
        if (!json_get_flag(seen, name))
            json_array_append_new(names, json_text(name));
        json_put_flag(seen, name, true);
        free(name);
    }
    json_decref(seen);
    json_put(spec, "names", names);
    return 0;
}

struct leaf {
    bool present, ours;
    const char *name, *sha256;
    int64_t from_wall_ms, until_wall_ms;
};

struct certificate_findings {
    struct leaf stored, served;
    json_t *spec, *facts;
};

/* Returns false if the chain is there but makes no sense. */
static bool read_leaf(json_t *chain, struct leaf *leaf)
{
    json_t *json = json_object_get(chain, "leaf");
    *leaf = (struct leaf){.present = chain != NULL,
                          .ours = json_array_size(json_object_get(chain, "paths")) > 0,
                          .name = json_get_text(json, "until_by"),
                          .sha256 = json_get_text(json, "sha256"),
                          .from_wall_ms = json_get_int(json, "from", 0),
                          .until_wall_ms = json_get_int(json, "until", 0)};
    return !chain || (leaf->sha256 && chain_span_is_sound(json));
}

static bool read_findings(json_t *spec, json_t *facts, struct certificate_findings *found)
{
    *found = (struct certificate_findings){.spec = spec, .facts = facts};
    return read_leaf(json_object_get(facts, "stored"), &found->stored) &&
           read_leaf(json_object_get(facts, "served"), &found->served);
}

static int64_t issued_lifetime_ms(const struct leaf *leaf)
{
    return max_ms(leaf->until_wall_ms - leaf->from_wall_ms - CERTIFICATE_BACKDATING_MS, 0);
}

/* The time at which `percent` of the leaf's life is left. A life that is longer than the spec asks
 * for counts as the one asked for. */
static int64_t wall_ms_with_left(const struct leaf *leaf, json_t *spec, int64_t percent)
{
    int64_t lifetime_ms = min_ms(issued_lifetime_ms(leaf), certificate_lifetime_ms(spec));
    return leaf->until_wall_ms - lifetime_ms * percent / 100;
}

/* Clients see what is served, and after the next restart what is stored, so the earlier counts. */
static void note_expiry(const struct certificate_findings *found, int64_t wall_ms,
                        struct verdict *verdict)
{
    const struct leaf *leaf = &found->stored, *served = &found->served;
    if (!leaf->present || (served->present && served->until_wall_ms < leaf->until_wall_ms))
        leaf = served;
    if (leaf->present)
        chain_note_expiry(leaf->name, wall_ms_with_left(leaf, found->spec, OVERDUE_PERCENT),
                          leaf->until_wall_ms, wall_ms, verdict);
}

/* Judge the faults of the files that do not depend on the time. */
static bool judge_files(const struct certificate_findings *found, struct verdict *verdict)
{
    const char *cert_file = json_get_text(found->spec, "cert_file");
    if (!found->stored.present) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "not issued: there is no certificate in %s",
                     cert_file);
    } else if (!found->stored.ours) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "not issued: the certificate in %s is not from Muster's service CA",
                     cert_file);
    } else if (!json_get_flag(found->facts, "key_matches")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "wrong key: %s does not hold the key of %s",
                     json_get_text(found->spec, "key_file"), cert_file);
    } else if (!json_get_flag(found->facts, "names_match")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "wrong names: the certificate in %s is not for exactly the check's names",
                     cert_file);
    } else if (issued_lifetime_ms(&found->stored) != certificate_lifetime_ms(found->spec)) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "wrong lifetime: the certificate in %s was issued for %s, expected %s",
                     cert_file, duration_text(issued_lifetime_ms(&found->stored)).text,
                     duration_text(certificate_lifetime_ms(found->spec)).text);
    } else {
        return false;
    }
    return true;
}

static bool judge_age(const struct certificate_findings *found, int64_t wall_ms,
                      struct verdict *verdict)
{
    const struct leaf *stored = &found->stored;
    int64_t due_wall_ms = wall_ms_with_left(stored, found->spec, DUE_PERCENT);
    struct phrase until = chain_date_text(stored->until_wall_ms);
    if (wall_ms < stored->from_wall_ms) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "not yet valid: \"%s\" starts on %s",
                     stored->name, chain_date_text(stored->from_wall_ms).text);
    } else if (wall_ms >= stored->until_wall_ms) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expired: \"%s\" ran out on %s", stored->name,
                     until.text);
    } else if (wall_ms >= due_wall_ms) {
        verdict->routine = verdict->certificate.expiry == EXPIRY_NONE;
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "renewal %s: \"%s\" runs out on %s",
                     verdict->routine ? "due" : "overdue", stored->name, until.text);
    } else {
        verdict->valid_until_wall_ms = min_ms(verdict->valid_until_wall_ms, due_wall_ms);
        return false;
    }
    verdict->only_aged = true;
    return true;
}

static bool is_stored_but_unused(const struct certificate_findings *found)
{
    if (json_get_text(found->spec, "address"))
        return found->served.present && !text_equal(found->served.sha256, found->stored.sha256);
    return json_object_get(found->spec, "reload") && json_get_flag(found->facts, "unreloaded");
}

static void judge_use(const struct certificate_findings *found, struct verdict *verdict)
{
    const char *address = json_get_text(found->spec, "address");
    const char *cert_file = json_get_text(found->spec, "cert_file");
    if (address && !found->served.present) {
        /* The status must not be out-of-sync, or a service that was stopped on purpose would be
         * reloaded. */
        verdict_give(verdict, STATUS_UNKNOWN, "unreachable: %s is in order, but %s", cert_file,
                     json_get_text_or(found->facts, "unreachable", "the service did not answer"));
    } else if (!is_stored_but_unused(found)) {
        verdict_give(verdict, STATUS_IN_SYNC, "\"%s\" is %s, and runs out on %s",
                     found->stored.name, address ? "served" : "installed",
                     chain_date_text(found->stored.until_wall_ms).text);
    } else if (address) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "not served: %s is in order, but %s presents another certificate, valid "
                     "until %s",
                     cert_file, address, chain_date_text(found->served.until_wall_ms).text);
        snprintf(verdict->expected, sizeof(verdict->expected), "sha256 %.16s",
                 found->stored.sha256);
        snprintf(verdict->seen, sizeof(verdict->seen), "sha256 %.16s", found->served.sha256);
    } else {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "not reloaded: %s is new, and no reload has succeeded since", cert_file);
    }
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    struct certificate_findings found;
    if (!read_findings(spec, facts, &found)) {
        verdict_garbled(verdict);
        return;
    }
    note_expiry(&found, wall_ms, verdict);
    verdict->urgent = verdict->certificate.expiry == EXPIRY_PAST;
    if (!judge_files(&found, verdict) && !judge_age(&found, wall_ms, verdict))
        judge_use(&found, verdict);
}

static json_t *fix(json_t *spec, json_t *facts)
{
    struct certificate_findings found;
    struct verdict ignored;
    json_t *input = json_copy(spec);
    if (read_findings(spec, facts, &found) && !judge_files(&found, &ignored) &&
        is_stored_but_unused(&found))
        json_put_int(input, "keep_until_wall_ms",
                     wall_ms_with_left(&found.stored, spec, DUE_PERCENT));
    return input;
}

static bool uses_file(json_t *spec, const char *path)
{
    return path_same(json_get_text(spec, "cert_file"), path) ||
           path_same(json_get_text(spec, "key_file"), path);
}

static bool has_same_names(json_t *spec, json_t *other)
{
    json_t *names = json_object_get(spec, "names"), *others = json_object_get(other, "names");
    bool same = json_array_size(names) == json_array_size(others);
    for (size_t i = 0; same && i < json_array_size(names); i++)
        same = json_list_has(others, json_string_value(json_array_get(names, i)));
    return same;
}

/* Two services may share a certificate, if their checks ask for the very same. */
static bool contradicts(json_t *spec, json_t *other)
{
    const char *cert_file = json_get_text(spec, "cert_file");
    const char *key_file = json_get_text(spec, "key_file");
    if (!other)
        return true;
    if (!uses_file(other, cert_file) && !uses_file(other, key_file))
        return false;
    return !path_same(cert_file, json_get_text(other, "cert_file")) ||
           !path_same(key_file, json_get_text(other, "key_file")) ||
           certificate_lifetime_ms(spec) != certificate_lifetime_ms(other) ||
           !has_same_names(spec, other);
}

/* Trust changes with the CA, and the undo's reload may well change what is served. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    json_t *leaf = json_object_get(json_object_get(facts, "stored"), "leaf");
    return json_pack("{sO* sO*}", "sha256", json_object_get(leaf, "sha256"), "key_matches",
                     json_object_get(facts, "key_matches"));
}

const struct check_kind certificate_kind = {
    .name = "certificate",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .automatic = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"cert_file", "key_file", NULL},
    .contradicts = contradicts,
    .certificate =
        &(const struct certificate_traits){.expires_offline = true, .fix_is_dated = true},
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .fix_input = fix,
    .restorable_facts = restorable_facts,
};
