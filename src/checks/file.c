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
 *
 * The fixer's input: "path", and "absent" or any of "mode" (in octal) and "owner". If the content
 * must change, also its "sha256", and either "content_base64" or that hash again in "files". */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/digest.h"
#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/mode.h"
#include "checks/owner.h"
#include "checks/validate.h"

/* A `source` may name a file for each host, and the spec lists them all. More are refused. */
#define SOURCES_MAX 200000
/* Templates are kept in memory. More than this for one check is refused. */
#define TEMPLATES_BYTES_MAX (8 << 20)

#define NEW_FILE_MODE 0644
#define SECRET_FILE_MODE "0600"
#define DIGEST_SHOWN 12

static void replace_text(json_t **value, const char *text)
{
    json_t *replacement = json_string(text);
    json_decref(*value);
    *value = replacement;
}

static int read_path(json_t **value, struct error *err)
{
    return path_check(json_string_value(*value), err);
}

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
    replace_text(value, hex);
    return 0;
}

static struct phrase mode_text(unsigned mode)
{
    struct phrase octal;
    snprintf(octal.text, sizeof(octal.text), "%04o", mode);
    return octal;
}

static int read_mode(json_t **value, struct error *err)
{
    const char *text = json_string_value(*value);
    unsigned mode = 0;
    if (!mode_apply(text, false, &mode))
        return error_invalid(
            err, "\"%.40s\" is not a mode; write it as for chmod, such as 0644 or go-w", text);
    if (mode_is_octal(text))
        replace_text(value, mode_text(mode).text);
    return 0;
}

static int read_owner(json_t **value, struct error *err)
{
    struct owner owner;
    return owner_parse(json_string_value(*value), &owner, err);
}

static int check_path(json_t **value, struct error *err)
{
    return text_starts_with(json_string_value(*value), "${") ? 0 : read_path(value, err);
}

static int check_sha256(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_sha256(value, err);
}

static int check_mode(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_mode(value, err);
}

static int check_owner(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_owner(value, err);
}

static int check_sources(json_t **value, struct error *err)
{
    if (!json_is_object(*value))
        return error_invalid(err, "expected a mapping from each source's path to its SHA-256");
    if (json_object_size(*value) > SOURCES_MAX)
        return error_invalid(err, "more than the limit of %s", count_of(SOURCES_MAX, "file").text);
    const char *path;
    json_t *digest;
    json_object_foreach(*value, path, digest) {
        if (!json_is_string(digest) || !digest_is_valid(json_string_value(digest)))
            return error_invalid(err, "\"%.200s\" needs 64 lower-case hex digits", path);
    }
    return 0;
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
    return require_filled_in(spec, "source", "sources", err) < 0
               ? -1
               : require_filled_in(spec, CHECK_TEMPLATE, CHECK_TEMPLATES, err);
}

/* Whichever way the content was given, leave its digest in "sha256" for judge(). */
static int bind(json_t *spec, struct error *err)
{
    if (spec_reread(spec, "path", read_path, err) < 0 ||
        spec_reread(spec, "mode", read_mode, err) < 0 ||
        spec_reread(spec, "owner", read_owner, err) < 0 ||
        spec_reread(spec, "sha256", read_sha256, err) < 0)
        return -1;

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

static const char *type_in_words(const char *type)
{
    static const char *const words[][2] = {
        {"missing", "missing"}, {"broken-link", "a broken symbolic link"},
        {"file", "a file"},     {"directory", "a directory"},
        {"fifo", "a FIFO"},     {"socket", "a socket"},
        {"device", "a device"},
    };
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (text_equal(words[i][0], type))
            return words[i][1];
    }
    return NULL;
}

/* The attributes compared so far, in words: those that match and those that do not. */
struct file_findings {
    struct verdict *verdict;
    struct buf matches;
    struct buf differences;
    const char *unknown; /* Why one could not be compared, to follow the path. */
};

static void note(struct file_findings *findings, bool same, const char *attribute,
                 const char *expected, const char *seen)
{
    char *expected_part = xasprintf("%s %s", attribute, expected);
    char *seen_part = xasprintf("%s %s", attribute, seen);
    verdict_add_expected_seen(findings->verdict, expected_part, seen_part);

    struct buf *list = same ? &findings->matches : &findings->differences;
    buf_printf(list, "%s%s", list->length ? "; " : "", seen_part);
    if (!same)
        buf_printf(list, ", expected %s", expected);
    free(expected_part);
    free(seen_part);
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
    note(findings, text_equal(expected, seen), "content sha256", expected_start, seen_start);
}

/* What chmod would make of the file, or of a new one. */
static struct phrase wanted_mode(const char *text, json_t *facts)
{
    const char *seen = json_get_text(facts, "mode");
    unsigned mode = NEW_FILE_MODE;
    if (seen && mode_is_octal(seen))
        mode_apply(seen, false, &mode);
    mode_apply(text, text_equal(json_get_text(facts, "type"), "directory"), &mode);
    return mode_text(mode);
}

static void compare_mode(struct file_findings *findings, const char *mode, json_t *facts)
{
    const char *seen = json_get_text(facts, "mode");
    note(findings, text_equal(wanted_mode(mode, facts).text, seen), "mode", mode, seen);
}

/* A file's user or group, by the keys that the facts have for it. */
struct account_keys {
    const char *name, *id;
};
static const struct account_keys user_keys = {"user", "uid"}, group_keys = {"group", "gid"};

static json_t *aliases_of(json_t *facts, struct account_keys keys)
{
    return json_object_get(json_object_get(facts, "aliases"), keys.name);
}

static bool has_account(json_t *facts, struct account_keys keys, const char *account)
{
    const char *name = json_get_text_or(facts, keys.name, "");
    bool any_case = json_list_has(json_object_get(facts, "any_case"), keys.name);
    return !account[0] || account_number(account) == json_get_int(facts, keys.id, -1) ||
           (any_case ? strcasecmp(account, name) : strcmp(account, name)) == 0 ||
           json_object_get(aliases_of(facts, keys), account);
}

static bool has_owner(json_t *facts, const struct owner *owner)
{
    int64_t login_gid = json_get_int(aliases_of(facts, user_keys), owner->user,
                                     json_get_int(facts, "login_gid", -1));
    return has_account(facts, user_keys, owner->user) &&
           has_account(facts, group_keys, owner->group) &&
           (!owner->login_group || login_gid == json_get_int(facts, "gid", -1));
}

/* Append the file's user or group in the form that `expected` uses: a name or a number. */
static void add_account(struct buf *seen, json_t *facts, struct account_keys keys,
                        const char *expected)
{
    const char *name = json_get_text(facts, keys.name);
    if (account_number(expected) >= 0 || !name)
        buf_printf(seen, "%" PRId64, json_get_int(facts, keys.id, -1));
    else
        buf_printf(seen, "%.*s", ACCOUNT_BYTES_MAX, name);
}

static void compare_owner(struct file_findings *findings, const char *text, json_t *facts)
{
    struct error checked_by_bind;
    struct owner owner;
    owner_parse(text, &owner, &checked_by_bind);
    bool same =
        has_owner(facts, &owner) || (owner_split_at_dot(&owner) && has_owner(facts, &owner));
    if (owner.login_group && text_equal(owner.user, json_get_text(facts, "user")) &&
        !json_object_get(facts, "login_gid")) {
        findings->unknown =
            "needs a newer agent, since this one does not tell a user's login group";
        return;
    }

    struct buf seen = {0};
    if (owner.user[0])
        add_account(&seen, facts, user_keys, owner.user);
    if (owner.group[0] || owner.login_group) {
        buf_add_char(&seen, ':');
        add_account(&seen, facts, group_keys, owner.group);
    }
    note(findings, same, "owner", text, buf_text(&seen));
    buf_fini(&seen);
}

static bool attributes_make_sense(json_t *facts)
{
    const char *mode = json_get_text_or(facts, "mode", "");
    return strspn(mode, "01234567") == 4 && !mode[4] && json_get_int(facts, "uid", -1) >= 0 &&
           json_get_int(facts, "gid", -1) >= 0 &&
           (!json_object_get(facts, "sha256") ||
            digest_is_valid(json_get_text_or(facts, "sha256", "")));
}

static void judge_attributes(json_t *spec, json_t *facts, const char *path, struct verdict *verdict)
{
    const char *digest = json_get_text(spec, "sha256");
    const char *mode = json_get_text(spec, "mode");
    const char *owner = json_get_text(spec, "owner");
    const char *seen_digest = json_get_text(facts, "sha256");
    struct file_findings findings = {.verdict = verdict};

    if (digest && seen_digest && json_get_flag(spec, CHECK_CONCEALED))
        compare_concealed_content(&findings, text_equal(digest, seen_digest));
    else if (digest && seen_digest)
        compare_content(&findings, digest, seen_digest);
    else if (digest)
        findings.unknown = "is too large for the agent to hash";
    if (mode)
        compare_mode(&findings, mode, facts);
    if (owner)
        compare_owner(&findings, owner, facts);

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
    const char *seen = type_in_words(type);
    bool missing = text_equal(type, "missing");
    bool leads_nowhere = missing || text_equal(type, "broken-link");
    bool needs_content = json_object_get(spec, "sha256") != NULL;

    if (!seen || (!leads_nowhere && !attributes_make_sense(facts))) {
        verdict_garbled(verdict);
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
    json_t *input =
        json_pack("{sO sO* sO*}", "path", json_object_get(spec, "path"), "absent",
                  json_object_get(spec, "absent"), "owner", json_object_get(spec, "owner"));
    const char *mode = json_get_text(spec, "mode");
    if (mode)
        json_put_text(input, "mode", wanted_mode(mode, facts).text);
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
                       json_object_get(spec, "owner") || json_get_flag(spec, "absent");
    return says_enough ? NULL : "a path does not say what to write; give content or source";
}

static bool differ_in(json_t *spec, json_t *other, const char *key)
{
    const char *own = json_get_text(spec, key), *theirs = json_get_text(other, key);
    return own && theirs && !text_equal(own, theirs);
}

/* Whether two accounts are surely different. Only the host knows whether a name and a number are
 * the same account. */
static bool accounts_differ(const char *account, const char *other)
{
    int64_t number = account_number(account), other_number = account_number(other);
    if (number >= 0 || other_number >= 0)
        return number >= 0 && other_number >= 0 && number != other_number;
    return account[0] && other[0] && strcasecmp(account, other) != 0;
}

static bool owners_differ(json_t *spec, json_t *other)
{
    struct error ignored;
    struct owner own, theirs;
    return differ_in(spec, other, "owner") &&
           owner_parse(json_get_text(spec, "owner"), &own, &ignored) == 0 &&
           owner_parse(json_get_text(other, "owner"), &theirs, &ignored) == 0 &&
           (accounts_differ(own.user, theirs.user) || accounts_differ(own.group, theirs.group));
}

/* Whether applying the two specs' modes in turn would change the file for ever. */
static bool modes_differ(json_t *spec, json_t *other)
{
    if (!differ_in(spec, other, "mode"))
        return false;
    const char *own = json_get_text(spec, "mode"), *theirs = json_get_text(other, "mode");
    unsigned mode = NEW_FILE_MODE;
    mode_apply(own, false, &mode);
    mode_apply(theirs, false, &mode);
    unsigned again = mode;
    mode_apply(own, false, &again);
    mode = again;
    mode_apply(theirs, false, &again);
    return again != mode;
}

static bool contradicts(json_t *spec, json_t *other)
{
    bool absent = json_get_flag(spec, "absent");
    if (!other)
        return absent || json_object_get(spec, "sha256");
    return path_same(json_get_text(spec, "path"), json_get_text(other, "path")) &&
           (absent != json_get_flag(other, "absent") || differ_in(spec, other, "sha256") ||
            modes_differ(spec, other) || owners_differ(spec, other));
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
