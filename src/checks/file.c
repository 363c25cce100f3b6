/* The kind `file`.
 *
 * Input: {"path"}. The facts describe what the path leads to, after any symbolic links:
 *   type         "missing", "broken-link", "file", "directory", "fifo", "socket" or "device"
 * and, unless it is one of the first two:
 *   mode         four octal digits
 *   uid, gid     numbers
 *   user, group  their names, if they have any
 *   login_gid    the group that this user logs in with
 *   aliases      optional: {"user", "group"}, each with further names of that id, as keys. A user's
 *                has its own login group as the value
 *   any_case     optional: a list of "user" or "group", if the host takes that name in any case
 *   sha256       of a "file", unless it is too large to hash
 * If the path itself is a symbolic link, they also have its target, as `link`.
 *
 * The fixer's input: "path", and "absent", "link" or any of "mode" (in octal) and "owner". If the
 * content must change, also its "sha256", and either "content_base64" or that hash again in
 * "files". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/digest.h"
#include "checks/file_attributes.h"
#include "checks/file_link.h"
#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"

/* Templates are kept in memory. More than this for one check is refused. */
#define TEMPLATES_BYTES_MAX (8 << 20)

#define SECRET_FILE_MODE "0600"
#define DIGEST_SHOWN 12

static int read_sha256(json_t **value, struct error *err)
{
    char hex[DIGEST_HEX_LENGTH + 2];
    snprintf(hex, sizeof(hex), "%s", json_string_value(*value));
    for (char *c = hex; *c; c++) {
        if (*c >= 'A' && *c <= 'F')
            *c += 'a' - 'A';
    }
    if (!digest_is_valid(hex))
        return error_invalid(err, "expected 64 hex digits, as sha256sum prints them");
    json_decref(*value);
    *value = json_string(hex);
    return 0;
}

static int check_sha256(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_sha256(value, err);
}

static int check_templates(json_t **value, struct error *err)
{
    static const struct field template = {.flags = FIELD_MAY_BE_EMPTY,
                                          .max = CHECK_CONTENT_BYTES_MAX};
    if (!json_is_object(*value))
        return error_invalid(err, "expected a mapping from each template's path to its text");
    json_t *written = *value, *text;
    *value = json_object();
    size_t bytes = 0;
    int rc = 0;
    const char *path;
    json_object_foreach(written, path, text) {
        bytes += strlen(path) + json_string_length(text);
        if (rc == 0 &&
            json_object_set_new(*value, path, schema_read_value(&template, text, err)) < 0)
            rc = error_prefix(err, "%.200s", path);
    }
    json_decref(written);
    if (rc == 0 && bytes > TEMPLATES_BYTES_MAX)
        return error_invalid(err, "together they exceed the limit of %s",
                             count_of(TEMPLATES_BYTES_MAX, "byte").text);
    return rc;
}

static const struct field fields[] = {
    {.name = "path", .flags = FIELD_REQUIRED | FIELD_INPUT, .check = check_path},
    {.name = "content",
     .flags = FIELD_MAY_BE_EMPTY | FIELD_VERBATIM | FIELD_PRIVATE,
     .max = CHECK_CONTENT_BYTES_MAX},
    {.name = "source"},
    {.name = "sources", .type = FIELD_ANY, .flags = FIELD_VERBATIM, .check = check_sources},
    {.name = CHECK_TEMPLATE, .flags = FIELD_REFUSES_CLASH},
    {.name = CHECK_TEMPLATES,
     .type = FIELD_ANY,
     .flags = FIELD_VERBATIM | FIELD_PRIVATE,
     .check = check_templates},
    {.name = "sha256", .check = check_sha256},
    {.name = "absent", .type = FIELD_FLAG},
    {.name = "mode", .check = check_mode},
    {.name = "owner", .check = check_owner},
    {.name = "link", .flags = FIELD_ADDED | FIELD_REFUSES_CLASH | FIELD_CONCEALS},
    {0},
};

static int validate(json_t *spec, struct error *err)
{
    static const char *const contents[] = {"content", "source", CHECK_TEMPLATE, "sha256"};
    static const char *const attributes[] = {"mode", "owner"};
    bool absent = json_get_flag(spec, "absent");
    const char *chosen = absent ? "absent" : NULL;

    for (size_t i = 0; i < ARRAY_LEN(contents); i++) {
        if (!json_object_get(spec, contents[i]))
            continue;
        if (chosen)
            return refuse_key_pair(chosen, contents[i], err);
        chosen = contents[i];
    }
    for (size_t i = 0; absent && i < ARRAY_LEN(attributes); i++) {
        if (json_object_get(spec, attributes[i]))
            return refuse_key_pair("absent", attributes[i], err);
    }
    if (file_link_validate(spec, chosen, err) < 0)
        return -1;
    return require_filled_in(spec, "source", "sources", err) < 0
               ? -1
               : require_filled_in(spec, CHECK_TEMPLATE, CHECK_TEMPLATES, err);
}

/* Whichever way the content was given, leave its digest in "sha256" for judge(). */
static int bind(json_t *spec, struct error *err)
{
    if (file_attributes_bind(spec, err) < 0 || spec_reread(spec, "sha256", read_sha256, err) < 0)
        return -1;
    file_link_bind(spec);

    const char *content = json_get_text(spec, "content");
    if (content)
        json_put_text(spec, "sha256", digest_of(content, strlen(content)).hex);

    if (json_get_flag(spec, CHECK_HAS_SECRET) && !json_object_get(spec, "mode"))
        json_put_text(spec, "mode", SECRET_FILE_MODE);

    const char *source = json_get_text(spec, "source");
    if (source) {
        json_t *digest = json_object_get(json_object_get(spec, "sources"), source);
        if (!digest)
            return error_invalid(err,
                                 "the source file %.300s was not there at the last apply; create "
                                 "it beside the fleet file and apply again",
                                 source);
        json_object_set(spec, "sha256", digest);
        json_object_del(spec, "sources");
    }
    return 0;
}

static void compare_concealed_content(struct file_findings *findings, bool same)
{
    const char *seen = same ? "the desired content" : "other content";
    verdict_add_expected_seen(findings->verdict, "the desired content", seen);
    buf_add_text(same ? &findings->matches : &findings->differences,
                 same ? seen : "other content than is desired");
}

static void compare_content(struct file_findings *findings, const char *expected, const char *seen)
{
    char expected_start[DIGEST_SHOWN + 1], seen_start[DIGEST_SHOWN + 1];
    snprintf(expected_start, sizeof(expected_start), "%s", expected);
    snprintf(seen_start, sizeof(seen_start), "%s", seen);
    file_findings_note(findings, text_equal(expected, seen), "content sha256", expected_start,
                       seen_start);
}

static void judge_attributes(json_t *spec, json_t *facts, const char *path, struct verdict *verdict)
{
    const char *digest = json_get_text(spec, "sha256");
    const char *seen_digest = json_get_text(facts, "sha256");
    struct file_findings findings = {.verdict = verdict};

    if (digest && seen_digest && json_get_flag(spec, CHECK_CONCEALED))
        compare_concealed_content(&findings, text_equal(digest, seen_digest));
    else if (digest && seen_digest)
        compare_content(&findings, digest, seen_digest);
    else if (digest)
        findings.unknown = "is too large for the agent to hash";
    file_attributes_compare(&findings, spec, facts);

    if (findings.differences.length) {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.200s has %s", path, findings.differences.data);
    } else if (findings.unknown) {
        verdict_give(verdict, STATUS_UNKNOWN, "%.200s %s", path, findings.unknown);
    } else if (findings.matches.length) {
        verdict_give(verdict, STATUS_IN_SYNC, "%.200s has %s", path, findings.matches.data);
    } else {
        verdict_give(verdict, STATUS_IN_SYNC, "%.200s exists", path);
        verdict_add_expected_seen(verdict, "present", "present");
    }
    buf_fini(&findings.matches);
    buf_fini(&findings.differences);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *path = json_get_text(spec, "path");
    const char *type = json_get_text(facts, "type");
    const char *seen = file_type_in_words(type);
    bool missing = text_equal(type, "missing");
    bool leads_nowhere = missing || text_equal(type, "broken-link");
    bool needs_content = json_object_get(spec, "sha256") != NULL;

    if (!seen || (!leads_nowhere && !file_attributes_make_sense(facts))) {
        verdict_garbled(verdict);
    } else if (json_object_get(spec, "link")) {
        file_link_judge(spec, facts, verdict);
    } else if (json_get_flag(spec, "absent")) {
        if (missing)
            verdict_give(verdict, STATUS_IN_SYNC, "%.200s is absent", path);
        else
            verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.200s is %s, expected absent", path, seen);
        verdict_add_expected_seen(verdict, "absent", missing ? "absent" : seen);
    } else if (leads_nowhere || (needs_content && !text_equal(type, "file"))) {
        const char *expected = needs_content ? "a file" : "present";
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.200s is %s, expected %s", path, seen,
                     expected);
        verdict_add_expected_seen(verdict, expected, seen);
    } else {
        judge_attributes(spec, facts, path, verdict);
    }
}

static void put_content(json_t *input, json_t *spec, const char *sha256)
{
    const char *content = json_get_text(spec, "content");
    json_put_text(input, "sha256", sha256);
    if (!content) {
        json_put(input, "files", json_pack("[s]", sha256));
        return;
    }
    /* As JSON text, control characters would grow sixfold and might not fit in a message. */
    char *encoded = base64_encode(content, strlen(content));
    json_put_text(input, "content_base64", encoded);
    free(encoded);
}

static json_t *fix(json_t *spec, json_t *facts)
{
    if (json_object_get(spec, "link"))
        return file_link_fix_input(spec);
    json_t *input =
        json_pack("{sO sO* sO*}", "path", json_object_get(spec, "path"), "absent",
                  json_object_get(spec, "absent"), "owner", json_object_get(spec, "owner"));
    const char *mode = json_get_text(spec, "mode");
    if (mode)
        json_put_text(input, "mode", file_mode_wanted(mode, facts).text);
    const char *sha256 = json_get_text(spec, "sha256");
    if (sha256 && !text_equal(sha256, json_get_text(facts, "sha256")))
        put_content(input, spec, sha256);
    return input;
}

static uint64_t download_bytes(json_t *spec, json_t *facts, const char **unsized)
{
    const char *sha256 = json_get_text(spec, "sha256");
    if (text_equal(sha256, json_get_text(facts, "sha256")))
        return 0;
    if (json_object_get(spec, "source"))
        *unsized = sha256;
    return json_string_length(json_object_get(spec, "content"));
}

/* The names of accounts are left out, since a package that was undone may leave its users behind.
 * So is content that the check does not dictate, such as a log's. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    if (json_object_get(facts, "link") && json_object_get(spec, "link"))
        return json_pack("{sO}", "link", json_object_get(facts, "link"));
    bool owns_content = json_object_get(spec, "sha256") || json_get_flag(spec, "absent");
    return json_pack("{sO* sO* sO* sO* sO*}", "type", json_object_get(facts, "type"), "mode",
                     json_object_get(facts, "mode"), "uid", json_object_get(facts, "uid"), "gid",
                     json_object_get(facts, "gid"), "sha256",
                     owns_content ? json_object_get(facts, "sha256") : NULL);
}

static const char *why_no_fix(json_t *spec)
{
    if (json_object_get(spec, "sha256"))
        return "a sha256 does not say what to write; give content or source instead";
    bool says_enough = json_object_get(spec, "content") || json_object_get(spec, "source") ||
                       json_object_get(spec, CHECK_TEMPLATE) || json_object_get(spec, "mode") ||
                       json_object_get(spec, "owner") || json_get_flag(spec, "absent") ||
                       json_object_get(spec, "link");
    return says_enough ? NULL : "a path does not say what to write; give content or source";
}

static bool contradicts(json_t *spec, json_t *other)
{
    bool absent = json_get_flag(spec, "absent");
    if (!other)
        return absent || json_object_get(spec, "sha256") || json_object_get(spec, "link");
    return path_same(json_get_text(spec, "path"), json_get_text(other, "path")) &&
           (absent != json_get_flag(other, "absent") || specs_differ_in(spec, other, "sha256") ||
            file_link_contradicts(spec, other) || file_attributes_contradict(spec, other));
}

const struct check_kind file_kind = {
    .name = "file",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"path", NULL},
    .hashes_files = true,
    .contradicts = contradicts,
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .fix_input = fix,
    .why_no_fix = why_no_fix,
    .download_bytes = download_bytes,
    .restorable_facts = restorable_facts,
};
