#include "checks/chain.h"

#include <stdio.h>
#include <string.h>

#include "checks/judge.h"

#define YEAR_10000_WALL_MS INT64_C(253402300800000)

int chain_check_pem(json_t **value, struct error *err)
{
    const char *text = json_string_value(*value);
    if (strstr(text, "PRIVATE KEY-----"))
        return error_invalid(err, "it holds a private key; give only certificates");
    if (!strstr(text, "-----BEGIN CERTIFICATE-----"))
        return error_invalid(err, "expected PEM certificates; `muster apply` reads them from the "
                                  "file that is named here");
    return 0;
}

int chain_check_ca(json_t **value, struct error *err)
{
    return text_equal(json_string_value(*value), "muster") ? 0 : chain_check_pem(value, err);
}

struct validity_span {
    int64_t from_wall_ms, until_wall_ms;
    const char *from_by, *until_by, *root;
};

static bool read_span(json_t *json, struct validity_span *span)
{
    *span = (struct validity_span){.from_wall_ms = json_get_int(json, "from", 0),
                                   .until_wall_ms = json_get_int(json, "until", 0),
                                   .from_by = json_get_text(json, "from_by"),
                                   .until_by = json_get_text(json, "until_by"),
                                   .root = json_get_text_or(json, "root", "")};
    return span->from_by && span->until_by && min_ms(span->from_wall_ms, span->until_wall_ms) > 0 &&
           max_ms(span->from_wall_ms, span->until_wall_ms) <= YEAR_10000_WALL_MS;
}

bool chain_span_is_sound(json_t *json)
{
    struct validity_span span;
    return read_span(json, &span);
}

/* The date has no milliseconds, since certificates count in seconds. */
struct phrase chain_date_text(int64_t wall_ms)
{
    struct phrase date = time_text(wall_ms);
    char *fraction = strchr(date.text, '.');
    if (fraction)
        memcpy(fraction, "Z", 2);
    return date;
}

static void look_again_at(struct verdict *verdict, int64_t then_wall_ms, int64_t wall_ms)
{
    if (then_wall_ms > wall_ms)
        verdict->valid_until_wall_ms = min_ms(verdict->valid_until_wall_ms, then_wall_ms);
}

/* Choose the path that clients can use for longest. A path that is not yet valid is the last
 * resort. */
static bool choose_path(json_t *paths, int64_t wall_ms, struct validity_span *best,
                        struct verdict *verdict)
{
    size_t i;
    json_t *path;
    json_array_foreach(paths, i, path) {
        struct validity_span span;
        if (!read_span(path, &span))
            return false;
        look_again_at(verdict, span.from_wall_ms, wall_ms);
        bool begun = span.from_wall_ms <= wall_ms, best_begun = best->from_wall_ms <= wall_ms;
        if (i == 0 || (begun != best_begun ? begun : span.until_wall_ms > best->until_wall_ms))
            *best = span;
    }
    return true;
}

void chain_note_expiry(const char *name, int64_t warn_wall_ms, int64_t until_wall_ms,
                       int64_t wall_ms, struct verdict *verdict)
{
    verdict->certificate.expires_wall_ms = until_wall_ms;
    verdict->certificate.expiry = wall_ms >= until_wall_ms  ? EXPIRY_PAST
                                  : wall_ms >= warn_wall_ms ? EXPIRY_SOON
                                                            : EXPIRY_NONE;
    snprintf(verdict->certificate.name, sizeof(verdict->certificate.name), "%s", name);
    look_again_at(verdict, warn_wall_ms, wall_ms);
    look_again_at(verdict, until_wall_ms, wall_ms);
}

static void judge_dead_end(json_t *end, struct verdict *verdict)
{
    const char *name = json_get_text_or(end, "name", ""), *flaw = json_get_text(end, "flaw");
    const char *issuer = json_get_text_or(end, "issuer", "unnamed");
    const char *seen = "an untrusted chain";
    if (flaw) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "untrusted: the chain of \"%s\" is invalid: %s",
                     name, flaw);
    } else if (json_get_flag(end, "self_signed")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "untrusted: the chain ends at \"%s\", which is self-signed and not trusted",
                     name);
    } else if (json_get_flag(end, "namesake")) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "untrusted: \"%s\" was issued by another \"%s\" than the trusted one", name,
                     issuer);
    } else if (json_get_int(end, "depth", 1) > 1) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "untrusted: \"%s\" was issued by \"%s\", which is not a trusted CA", name,
                     issuer);
    } else { /* A leaf alone does not show whether its issuer is a root. */
        verdict_give(verdict, STATUS_OUT_OF_SYNC,
                     "incomplete chain: \"%s\" came without its issuer \"%s\"; the server must "
                     "send that too, unless it is a root, which is then untrusted",
                     name, issuer);
        seen = "an incomplete chain";
    }
    verdict_add_expected_seen(verdict, "a trusted chain", seen);
}

static void judge_wrong_name(json_t *leaf, const char *wanted, struct verdict *verdict)
{
    struct buf names = {0};
    size_t i;
    json_t *name;
    json_array_foreach(json_object_get(leaf, "names"), i, name) {
        if (json_is_string(name))
            buf_printf(&names, "%s%s", names.length ? ", " : "", json_string_value(name));
    }
    const char *seen = names.length ? names.data : json_get_text(leaf, "until_by");
    verdict_give(verdict, STATUS_OUT_OF_SYNC,
                 "wrong name: the certificate is not for %s but for %s", wanted, seen);
    verdict_add_expected_seen(verdict, wanted, seen);
    buf_fini(&names);
}

static void judge_dates(const struct validity_span *span, int64_t warn_before_ms, int64_t wall_ms,
                        struct verdict *verdict)
{
    struct phrase until = chain_date_text(span->until_wall_ms),
                  margin = duration_text(warn_before_ms);
    if (verdict->certificate.expiry == EXPIRY_PAST)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expired: \"%s\" ran out on %s", span->until_by,
                     until.text);
    else if (wall_ms < span->from_wall_ms)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "not yet valid: \"%s\" starts on %s",
                     span->from_by, chain_date_text(span->from_wall_ms).text);
    else if (verdict->certificate.expiry == EXPIRY_SOON)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "expiring: \"%s\" runs out on %s, within %s",
                     span->until_by, until.text, margin.text);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the chain ends at \"%s\"; \"%s\" runs out on %s",
                     span->root, span->until_by, until.text);
    snprintf(verdict->expected, sizeof(verdict->expected), "valid for %s more", margin.text);
    snprintf(verdict->seen, sizeof(verdict->seen), "valid until %s", until.text);
}

bool chain_judge(json_t *facts, int64_t warn_before_ms, int64_t wall_ms, struct verdict *verdict)
{
    json_t *leaf = json_object_get(facts, "leaf"), *paths = json_object_get(facts, "paths");
    struct validity_span span;
    if (!read_span(leaf, &span) || !choose_path(paths, wall_ms, &span, verdict)) {
        verdict_garbled(verdict);
        return false;
    }
    chain_note_expiry(span.until_by, span.until_wall_ms - warn_before_ms, span.until_wall_ms,
                      wall_ms, verdict);

    bool trusted = json_array_size(paths) > 0;
    const char *not_for = json_get_text(facts, "not_for");
    if (!trusted)
        judge_dead_end(json_object_get(facts, "dead_end"), verdict);
    else if (not_for)
        judge_wrong_name(leaf, not_for, verdict);
    else
        judge_dates(&span, warn_before_ms, wall_ms, verdict);
    verdict->urgent = verdict->certificate.expiry == EXPIRY_PAST;
    return trusted;
}

json_t *chain_restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    return json_pack("{sb}", "trusted", json_array_size(json_object_get(facts, "paths")) > 0);
}
