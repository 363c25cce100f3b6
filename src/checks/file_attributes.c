#include "checks/file_attributes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/digest.h"
#include "checks/judge.h"
#include "checks/validate.h"
#include "checks/values/mode.h"
#include "checks/values/owner.h"

#define NEW_FILE_MODE 0644

static int read_path(json_t **value, struct error *err)
{
    return path_check(json_string_value(*value), err);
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
    if (mode_is_octal(text)) {
        json_decref(*value);
        *value = json_string(mode_text(mode).text);
    }
    return 0;
}

static int read_owner(json_t **value, struct error *err)
{
    struct owner owner;
    return owner_parse(json_string_value(*value), &owner, err);
}

int check_path(json_t **value, struct error *err)
{
    return text_starts_with(json_string_value(*value), "${") ? 0 : read_path(value, err);
}

int check_mode(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_mode(value, err);
}

int check_owner(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_owner(value, err);
}

int check_sources(json_t **value, struct error *err)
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

int file_attributes_bind(json_t *spec, struct error *err)
{
    if (spec_reread(spec, "path", read_path, err) < 0 ||
        spec_reread(spec, "mode", read_mode, err) < 0 ||
        spec_reread(spec, "file_mode", read_mode, err) < 0)
        return -1;
    return spec_reread(spec, "owner", read_owner, err);
}

const char *file_type_in_words(const char *type)
{
    static const char *const words[][2] = {
        {"missing", "missing"}, {"broken-link", "a broken symbolic link"},
        {"file", "a file"},     {"directory", "a directory"},
        {"fifo", "a FIFO"},     {"socket", "a socket"},
        {"device", "a device"}, {"link", "a symbolic link"},
    };
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (text_equal(words[i][0], type))
            return words[i][1];
    }
    return NULL;
}

bool file_attributes_make_sense(json_t *facts)
{
    const char *mode = json_get_text_or(facts, "mode", "");
    return strspn(mode, "01234567") == 4 && !mode[4] && json_get_int(facts, "uid", -1) >= 0 &&
           json_get_int(facts, "gid", -1) >= 0 &&
           (!json_object_get(facts, "sha256") ||
            digest_is_valid(json_get_text_or(facts, "sha256", "")));
}

void file_findings_note(struct file_findings *findings, bool same, const char *attribute,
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

struct phrase file_mode_wanted(const char *text, json_t *facts)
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
    file_findings_note(findings, text_equal(file_mode_wanted(mode, facts).text, seen), "mode", mode,
                       seen);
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

bool file_has_owner(json_t *facts, const char *text)
{
    struct error checked_by_bind;
    struct owner owner;
    owner_parse(text, &owner, &checked_by_bind);
    return has_owner(facts, &owner) || (owner_split_at_dot(&owner) && has_owner(facts, &owner));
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
    if (!has_owner(facts, &owner))
        owner_split_at_dot(&owner);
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
    file_findings_note(findings, has_owner(facts, &owner), "owner", text, buf_text(&seen));
    buf_fini(&seen);
}

void file_attributes_compare(struct file_findings *findings, json_t *spec, json_t *facts)
{
    const char *mode = json_get_text(spec, "mode"), *owner = json_get_text(spec, "owner");
    if (mode)
        compare_mode(findings, mode, facts);
    if (owner)
        compare_owner(findings, owner, facts);
}

bool specs_differ_in(json_t *spec, json_t *other, const char *key)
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
    return specs_differ_in(spec, other, "owner") &&
           owner_parse(json_get_text(spec, "owner"), &own, &ignored) == 0 &&
           owner_parse(json_get_text(other, "owner"), &theirs, &ignored) == 0 &&
           (accounts_differ(own.user, theirs.user) || accounts_differ(own.group, theirs.group));
}

/* Whether applying the two specs' modes in turn would change the file for ever. */
static bool modes_differ(json_t *spec, json_t *other, const char *key)
{
    if (!specs_differ_in(spec, other, key))
        return false;
    const char *own = json_get_text(spec, key), *theirs = json_get_text(other, key);
    unsigned mode = NEW_FILE_MODE;
    mode_apply(own, false, &mode);
    mode_apply(theirs, false, &mode);
    unsigned again = mode;
    mode_apply(own, false, &again);
    mode = again;
    mode_apply(theirs, false, &again);
    return again != mode;
}

bool file_attributes_contradict(json_t *spec, json_t *other)
{
    return modes_differ(spec, other, "mode") || modes_differ(spec, other, "file_mode") ||
           owners_differ(spec, other);
}
