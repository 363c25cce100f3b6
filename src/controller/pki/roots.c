#include "controller/pki/roots.h"

#include <stdio.h>
#include <stdlib.h>

#include "sys/clock.h"

#define ROOT_LIFETIME_MS (30 * 365 * DAY_MS)
#define BACKDATING_MS DAY_MS /* For HTTPS clients whose clocks are slow. */

/* A CA's certificate for `key`, signed by `signer`. It is self-signed if `signer` has no
 * certificate yet. */
static X509 *certify(enum root_use use, EVP_PKEY *key, const struct root_pair *signer,
                     struct error *err)
{
    struct phrase name;
    snprintf(name.text, sizeof(name.text), "Muster %sCA %.12s",
             use == ROOT_FOR_SERVICES ? "service " : "", pki_key_fingerprint(key).hex);
    int64_t now_ms = clock_now().wall_ms;
    const struct pki_subject subject = {.role = PKI_AUTHORITY,
                                        .key = key,
                                        .common_name = name.text,
                                        .signs_successors = use == ROOT_FOR_AGENTS,
                                        .from_wall_ms = now_ms - BACKDATING_MS,
                                        .until_wall_ms = now_ms + ROOT_LIFETIME_MS};
    return pki_issue(&subject, signer->certificate, signer->key, err);
}

int root_pair_make(struct root_pair *pair, enum root_use use, struct error *err)
{
    *pair = (struct root_pair){.key = pki_key_new(err)};
    return pair->key && (pair->certificate = certify(use, pair->key, pair, err)) ? 0 : -1;
}

int root_pair_read(struct root_pair *pair, const json_t *json, struct error *err)
{
    if (!(pair->certificate =
              pki_certificate_parse(json_get_text_or(json, "certificate", ""), err)) ||
        !(pair->key = pki_key_parse(json_get_text_or(json, "key", ""), err)))
        return -1;
    if (!X509_check_private_key(pair->certificate, pair->key))
        return error_set(err, "the key is not that of the certificate");
    return 0;
}

void root_pair_fini(struct root_pair *pair)
{
    X509_free(pair->certificate);
    EVP_PKEY_free(pair->key);
    *pair = (struct root_pair){0};
}

void roots_fini(struct roots *roots)
{
    root_pair_fini(&roots->current);
    root_pair_fini(&roots->next);
    json_decref(roots->record);
    X509_free(roots->previous);
    sk_X509_pop_free(roots->lineage, X509_free);
    *roots = (struct roots){0};
}

/* Frees `pem`. */
static json_t *take_pem(char *pem)
{
    json_t *text = json_text(pem);
    free(pem);
    return text;
}

json_t *root_pair_json(const struct root_pair *pair)
{
    return json_pack("{so so}", "certificate", take_pem(pki_certificate_pem(pair->certificate)),
                     "key", take_pem(pki_key_pem(pair->key)));
}

static json_t *record_of(const struct roots *roots)
{
    json_t *record = json_object(), *lineage = json_array();
    json_put_text(record, "phase", rotation_phase_names[roots->phase]);
    json_put_flag(record, "compromised", roots->compromised);
    json_put_int(record, "since_wall_ms", roots->since_wall_ms);
    json_put(record, "current", root_pair_json(&roots->current));
    if (roots->next.key)
        json_put(record, "next", root_pair_json(&roots->next));
    for (int i = 0; i < sk_X509_num(roots->lineage); i++)
        json_array_append_new(lineage,
                              take_pem(pki_certificate_pem(sk_X509_value(roots->lineage, i))));
    json_put(record, "lineage", lineage);
    return record;
}

int roots_read(struct roots *roots, json_t *record, struct error *err)
{
    *roots = (struct roots){.record = json_incref(record)};
    const json_t *lineage = json_object_get(record, "lineage");
    int phase = text_find(rotation_phase_names, json_get_text_or(record, "phase", ""));
    if (phase < 0 || json_array_size(lineage) % 2 != 0)
        return error_set(err, "it lacks a phase, or part of the lineage");
    roots->phase = (enum rotation_phase)phase;
    roots->compromised = json_get_flag(record, "compromised");
    roots->since_wall_ms = json_get_int(record, "since_wall_ms", 0);
    if (root_pair_read(&roots->current, json_object_get(record, "current"), err) < 0 ||
        (phase == ROTATION_TRUST &&
         root_pair_read(&roots->next, json_object_get(record, "next"), err) < 0))
        return -1;

    roots->lineage = sk_X509_new_null();
    for (size_t i = 0; i < json_array_size(lineage); i++) {
        const char *pem = json_string_value(json_array_get(lineage, i));
        X509 *certificate = pki_certificate_parse(pem ? pem : "", err);
        if (!certificate)
            return error_prefix(err, "lineage");
        sk_X509_push(roots->lineage, certificate);
    }
    if (phase == ROTATION_REISSUE && (roots->previous = sk_X509_value(roots->lineage, 1)))
        X509_up_ref(roots->previous);
    return 0;
}

json_t *roots_create_record(struct error *err)
{
    struct roots plan = {0};
    json_t *record =
        root_pair_make(&plan.current, ROOT_FOR_AGENTS, err) < 0 ? NULL : record_of(&plan);
    root_pair_fini(&plan.current);
    return record;
}

/* The record of a phase that begins now. `plan` only borrows its certificates and keys. */
static json_t *step_to(struct roots plan)
{
    plan.since_wall_ms = clock_now().wall_ms;
    return record_of(&plan);
}

json_t *roots_rotation_record(const struct roots *roots, bool compromised, struct error *err)
{
    struct roots plan = {.phase = ROTATION_TRUST,
                         .compromised = compromised,
                         .current = roots->current,
                         .lineage = roots->lineage};
    json_t *record = root_pair_make(&plan.next, ROOT_FOR_AGENTS, err) < 0 ? NULL : step_to(plan);
    root_pair_fini(&plan.next);
    return record;
}

/* The one write that drops the old key also keeps its signature on the new root. */
static json_t *hand_over(const struct roots *roots, struct error *err)
{
    struct roots plan = {
        .phase = ROTATION_REISSUE, .compromised = roots->compromised, .current = roots->next};
    if (roots->compromised)
        return step_to(plan);

    X509 *cross_signed = certify(ROOT_FOR_AGENTS, roots->next.key, &roots->current, err);
    if (!cross_signed)
        return NULL;
    plan.lineage = sk_X509_dup(roots->lineage);
    sk_X509_unshift(plan.lineage, roots->current.certificate);
    sk_X509_unshift(plan.lineage, cross_signed);
    while (sk_X509_num(plan.lineage) > 2 * FORMER_ROOTS_MAX)
        sk_X509_pop(plan.lineage);
    json_t *record = step_to(plan);
    sk_X509_free(plan.lineage);
    X509_free(cross_signed);
    return record;
}

json_t *roots_next_phase_record(const struct roots *roots, struct error *err)
{
    if (roots->phase == ROTATION_TRUST)
        return hand_over(roots, err);
    struct roots plan = *roots;
    plan.phase = roots->phase == ROTATION_REISSUE ? ROTATION_RETIRE : ROTATION_IDLE;
    return step_to(plan);
}

X509 *roots_also_trusted(const struct roots *roots)
{
    return roots->next.certificate ? roots->next.certificate : roots->previous;
}

char *roots_trusted_pem(const struct roots *roots)
{
    char *first = pki_certificate_pem(roots->current.certificate);
    char *second =
        roots_also_trusted(roots) ? pki_certificate_pem(roots_also_trusted(roots)) : NULL;
    char *both = xasprintf("%s%s", first, second ? second : "");
    free(first);
    free(second);
    return both;
}
