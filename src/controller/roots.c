#include "controller/roots.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sys/clock.h"
#include "sys/file.h"

#define CERTIFICATE_FILE "ca.pem"
#define KEY_FILE "ca.key"
#define STATE_FILE "ca.json"

#define ROOT_LIFETIME_MS (30 * 365 * DAY_MS)
#define BACKDATING_MS DAY_MS /* For HTTPS clients whose clocks are slow. */

static int load(const char *folder, const char *name, struct buf *text, struct error *err)
{
    char *path = xasprintf("%s/%s", folder, name);
    int rc = file_read(path, PKI_PEM_BYTES_MAX, text, err);
    free(path);
    return rc;
}

/* Frees `text`. Writes nothing if the file has it already, so that a start needs no free space. */
static int save(const char *folder, const char *name, char *text, mode_t mode, struct error *err)
{
    struct error ignored;
    struct buf old = {0};
    char *path = xasprintf("%s/%s", folder, name);
    bool same = load(folder, name, &old, &ignored) == 0 && text_equal(buf_text(&old), text);
    int rc = same ? 0 : file_replace(path, text, strlen(text), mode, err);
    buf_fini(&old);
    free(path);
    free(text);
    return rc;
}

/* A root's certificate for `key`: its own, unless `signer` has one already. */
static X509 *certify(EVP_PKEY *key, const struct root_pair *signer, struct error *err)
{
    char name[32];
    snprintf(name, sizeof(name), "Muster CA %.12s", pki_key_fingerprint(key).hex);
    int64_t now_ms = clock_now().wall_ms;
    const struct pki_subject subject = {.role = PKI_AUTHORITY,
                                        .key = key,
                                        .common_name = name,
                                        .signs_successors = true,
                                        .from_wall_ms = now_ms - BACKDATING_MS,
                                        .until_wall_ms = now_ms + ROOT_LIFETIME_MS};
    return pki_issue(&subject, signer->certificate, signer->key, err);
}

static int pair_make(struct root_pair *pair, struct error *err)
{
    pair->key = pki_key_new(err);
    return pair->key && (pair->certificate = certify(pair->key, pair, err)) ? 0 : -1;
}

static int pair_read(struct root_pair *pair, const char *certificate, const char *key,
                     struct error *err)
{
    if (!(pair->certificate = pki_certificate_parse(certificate, err)) ||
        !(pair->key = pki_key_parse(key, err)))
        return -1;
    if (!X509_check_private_key(pair->certificate, pair->key))
        return error_set(err, "the key is not that of the certificate");
    return 0;
}

static void pair_fini(struct root_pair *pair)
{
    X509_free(pair->certificate);
    EVP_PKEY_free(pair->key);
    *pair = (struct root_pair){0};
}

void roots_fini(struct roots *roots)
{
    pair_fini(&roots->current);
    pair_fini(&roots->next);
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

static json_t *pair_json(const struct root_pair *pair)
{
    return json_pack("{so so}", "certificate", take_pem(pki_certificate_pem(pair->certificate)),
                     "key", take_pem(pki_key_pem(pair->key)));
}

static json_t *state_write(const struct roots *roots)
{
    json_t *state = json_object(), *lineage = json_array();
    json_put_text(state, "phase", rotation_phase_names[roots->phase]);
    json_put_flag(state, "compromised", roots->compromised);
    json_put_int(state, "since_wall_ms", roots->since_wall_ms);
    json_put(state, "current", pair_json(&roots->current));
    if (roots->next.key)
        json_put(state, "next", pair_json(&roots->next));
    for (int i = 0; i < sk_X509_num(roots->lineage); i++)
        json_array_append_new(lineage,
                              take_pem(pki_certificate_pem(sk_X509_value(roots->lineage, i))));
    json_put(state, "lineage", lineage);
    return state;
}

static int state_read_pair(struct root_pair *pair, const json_t *state, const char *name,
                           struct error *err)
{
    const json_t *texts = json_object_get(state, name);
    if (pair_read(pair, json_get_text_or(texts, "certificate", ""),
                  json_get_text_or(texts, "key", ""), err) < 0)
        return error_prefix(err, "%s", name);
    return 0;
}

static int state_read(struct roots *roots, const json_t *state, struct error *err)
{
    const json_t *lineage = json_object_get(state, "lineage");
    int phase = text_find(rotation_phase_names, json_get_text_or(state, "phase", ""));
    if (phase < 0 || json_array_size(lineage) % 2 != 0)
        return error_set(err, "it lacks a phase, or part of the lineage");
    roots->phase = (enum rotation_phase)phase;
    roots->compromised = json_get_flag(state, "compromised");
    roots->since_wall_ms = json_get_int(state, "since_wall_ms", 0);
    if (state_read_pair(&roots->current, state, "current", err) < 0 ||
        (phase == ROTATION_TRUST && state_read_pair(&roots->next, state, "next", err) < 0))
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

static int load_state(struct roots *roots, const char *folder, struct error *err)
{
    struct buf text = {0};
    int rc = load(folder, STATE_FILE, &text, err);
    if (rc == 0) {
        json_t *state = json_parse(text.data, text.length, err);
        if (!state) /* The parser's words might quote a key. */
            error_set(err, "it is not JSON");
        if (!state || state_read(roots, state, err) < 0)
            rc = error_prefix(err, "%s/" STATE_FILE " is damaged", folder);
        json_decref(state);
    }
    buf_fini(&text);
    return rc;
}

/* ca.pem is saved last: until it exists, there is no CA and a start makes one afresh. */
static int load_first(struct roots *roots, const char *folder, bool may_create, struct error *err)
{
    struct buf certificate = {0}, key = {0};
    int rc = load(folder, CERTIFICATE_FILE, &certificate, err);
    if (rc < 0 && err->kind == ERROR_NOT_FOUND && may_create)
        rc = pair_make(&roots->current, err);
    else if (rc < 0 || load(folder, KEY_FILE, &key, err) < 0)
        rc = -1;
    else if (pair_read(&roots->current, buf_text(&certificate), buf_text(&key), err) < 0)
        rc = error_prefix(err, "%s/" CERTIFICATE_FILE " and %s/" KEY_FILE, folder, folder);
    buf_fini(&certificate);
    buf_fini(&key);
    return rc;
}

int roots_load(struct roots *roots, const char *folder, bool may_create, struct error *err)
{
    *roots = (struct roots){0};
    if (load_state(roots, folder, err) < 0 &&
        (err->kind != ERROR_NOT_FOUND || load_first(roots, folder, may_create, err) < 0))
        return error_prefix(err, "agents trust only the CA that they joined, so restore its files "
                                 "(ca.*) from a backup");
    return roots_publish(roots, folder, err);
}

int roots_publish(const struct roots *roots, const char *folder, struct error *err)
{
    if (save(folder, KEY_FILE, pki_key_pem(roots->current.key), 0600, err) < 0)
        return -1;
    return save(folder, CERTIFICATE_FILE, roots_trusted_pem(roots), 0644, err);
}

/* `plan` only borrows. What takes effect is read back from what is saved, as after a restart. */
static int commit(struct roots *roots, struct roots plan, const char *folder, struct error *err)
{
    struct roots taken = {0};
    plan.since_wall_ms = clock_now().wall_ms;
    json_t *state = state_write(&plan);
    int rc = state_read(&taken, state, err);
    if (rc == 0)
        rc = save(folder, STATE_FILE, json_dumps(state, JSON_INDENT(2)), 0600, err);
    json_decref(state);
    roots_fini(rc == 0 ? roots : &taken);
    if (rc == 0)
        *roots = taken;
    return rc;
}

int roots_begin(struct roots *roots, const char *folder, bool compromised, struct error *err)
{
    struct roots plan = {.phase = ROTATION_TRUST,
                         .compromised = compromised,
                         .current = roots->current,
                         .lineage = roots->lineage};
    int rc = pair_make(&plan.next, err) < 0 ? -1 : commit(roots, plan, folder, err);
    pair_fini(&plan.next);
    return rc;
}

/* The one write that drops the old key also keeps its signature on the new root. */
static int hand_over(struct roots *roots, const char *folder, struct error *err)
{
    struct roots plan = {
        .phase = ROTATION_REISSUE, .compromised = roots->compromised, .current = roots->next};
    if (roots->compromised)
        return commit(roots, plan, folder, err);

    X509 *endorsement = certify(roots->next.key, &roots->current, err);
    if (!endorsement)
        return -1;
    plan.lineage = sk_X509_dup(roots->lineage);
    sk_X509_unshift(plan.lineage, roots->current.certificate);
    sk_X509_unshift(plan.lineage, endorsement);
    while (sk_X509_num(plan.lineage) > 2 * ROOTS_REMEMBERED_MAX)
        sk_X509_pop(plan.lineage);
    int rc = commit(roots, plan, folder, err);
    sk_X509_free(plan.lineage);
    X509_free(endorsement);
    return rc;
}

int roots_advance(struct roots *roots, const char *folder, struct error *err)
{
    if (roots->phase == ROTATION_TRUST)
        return hand_over(roots, folder, err);
    struct roots plan = *roots;
    plan.phase = roots->phase == ROTATION_REISSUE ? ROTATION_RETIRE : ROTATION_IDLE;
    return commit(roots, plan, folder, err);
}

X509 *roots_companion(const struct roots *roots)
{
    return roots->next.certificate ? roots->next.certificate : roots->previous;
}

char *roots_trusted_pem(const struct roots *roots)
{
    char *first = pki_certificate_pem(roots->current.certificate);
    char *second = roots_companion(roots) ? pki_certificate_pem(roots_companion(roots)) : NULL;
    char *both = xasprintf("%s%s", first, second ? second : "");
    free(first);
    free(second);
    return both;
}
