/* The kind `user`.
 *
 * Input: {"name"}. Facts:
 *   exists       true or false
 * and, if it does:
 *   uid, gid     numbers
 *   home, shell  as in /etc/passwd
 *   groups       the names of all its groups, the login group included
 *   ssh          what ~/.ssh holds:
 *     trouble       optional, and then alone: why that cannot be told or would mislead, in words
 *     folder, file  {"uid", "mode"} of ~/.ssh and of authorized_keys, unless they are missing
 *     keys          for each line that is not blank or a comment: {"line"}, its number, with
 *                   "sha256" (user_keys.h) if it is a key
 *
 * `bind` adds "keys" to the spec, with {"sha256"} for each of "ssh_keys". The fixer's input is the
 * rest of the spec. */
#include "checks/user.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/validate.h"
#include "checks/values/user_keys.h"

#define ACCOUNT_NAME_BYTES_MAX 32 /* useradd's own limit. */
#define UID_MAX (UINT32_MAX - 1)  /* The last number stands for "no user". */

static int read_name(json_t **value, struct error *err)
{
    const char *name = json_string_value(*value);
    bool is_plain = strlen(name) <= ACCOUNT_NAME_BYTES_MAX && !strchr(".-", name[0]) &&
                    name[strspn(name, "0123456789")];
    for (const char *c = name; *c; c++)
        is_plain &= isalnum((unsigned char)*c) || strchr("._-", *c);
    if (is_plain)
        return 0;
    return error_invalid(err,
                         "\"%.64s\" is not the name of a user or group; use up to %d letters, "
                         "digits, '_', '.' and '-', not digits alone, and no '.' or '-' first",
                         name, ACCOUNT_NAME_BYTES_MAX);
}

/* A colon or a newline would start another field or line of /etc/passwd. */
static int read_path(json_t **value, struct error *err)
{
    const char *path = json_string_value(*value);
    for (const char *c = path; *c; c++) {
        if (*c == ':' || iscntrl((unsigned char)*c))
            return error_invalid(err, "must not hold a ':', a newline or a control character");
    }
    return path_check(path, err);
}

static int read_key(json_t **value, struct error *err)
{
    json_t *clean = ssh_key_read(json_string_value(*value), err);
    if (!clean)
        return -1;
    json_decref(*value);
    *value = clean;
    return 0;
}

/* The list may be shared, so a new one takes its place. */
static int read_each(json_t **list, value_reader *read, struct error *err)
{
    json_t *result = json_array();
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(*list); i++) {
        json_t *item = json_incref(json_array_get(*list, i));
        if (read(&item, err) < 0)
            rc = error_within(err, count_text(i).text);
        json_array_append_new(result, item);
    }
    json_decref(*list);
    *list = result;
    return rc;
}

static int read_groups(json_t **value, struct error *err)
{
    return read_each(value, read_name, err);
}

static int read_keys(json_t **value, struct error *err)
{
    return read_each(value, read_key, err);
}

static int check_name(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_name(value, err);
}

static int check_path(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_path(value, err);
}

static int check_key(json_t **value, struct error *err)
{
    return text_has_variable(json_string_value(*value)) ? 0 : read_key(value, err);
}

static int check_groups(json_t **value, struct error *err)
{
    return read_each(value, check_name, err);
}

static int check_keys(json_t **value, struct error *err)
{
    return read_each(value, check_key, err);
}

static const struct field fields[] = {
    {.name = "name",
     .flags = FIELD_REQUIRED | FIELD_INPUT | FIELD_REFUSES_CLASH,
     .check = check_name},
    {.name = "absent", .type = FIELD_FLAG},
    {.name = "uid", .type = FIELD_COUNT, .max = UID_MAX},
    {.name = "system", .type = FIELD_FLAG},
    {.name = "home", .check = check_path},
    {.name = "shell", .check = check_path},
    {.name = "groups", .type = FIELD_LIST, .check = check_groups},
    /* A key's options may hold a command. */
    {.name = "ssh_keys", .type = FIELD_LIST, .flags = FIELD_PRIVATE, .check = check_keys},
    {0},
};

static int validate(json_t *spec, struct error *err)
{
    static const char *const details[] = {"uid", "system", "home", "shell", "groups", "ssh_keys"};
    if (!json_get_flag(spec, "absent"))
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(details); i++) {
        if (json_object_get(spec, details[i]))
            return refuse_key_pair("absent", details[i], err);
    }
    if (!text_equal(json_get_text(spec, "name"), "root"))
        return 0;
    error_invalid(err, "the user root cannot be absent");
    return error_within(err, "absent");
}

static int reread_all(json_t *spec, struct error *err)
{
    if (spec_reread(spec, "name", read_name, err) < 0 ||
        spec_reread(spec, "home", read_path, err) < 0 ||
        spec_reread(spec, "shell", read_path, err) < 0 ||
        spec_reread(spec, "groups", read_groups, err) < 0 ||
        spec_reread(spec, "ssh_keys", read_keys, err) < 0)
        return -1;
    return validate(spec, err);
}

int user_spec_check(json_t *spec, struct error *err)
{
    json_t *read = schema_read(spec, fields, NULL, err);
    int rc = read ? reread_all(read, err) : -1;
    if (rc == 0 && !json_equal(read, spec))
        rc = error_invalid(err, "the request is not in its canonical form");
    json_decref(read);
    return rc;
}

static int bind(json_t *spec, struct error *err)
{
    if (reread_all(spec, err) < 0)
        return -1;
    json_t *lines = json_object_get(spec, "ssh_keys"), *line;
    if (!lines)
        return 0;
    json_t *keys = json_array();
    size_t i;
    json_array_foreach(lines, i, line) {
        struct digest digest;
        if (ssh_key_digest(json_string_value(line), &digest))
            json_array_append_new(keys, json_pack("{ss}", "sha256", digest.hex));
    }
    json_put(spec, "keys", keys);
    return 0;
}

/* Start the next of the differences, each of which follows "the user NAME". */
static struct buf *next(struct buf *differences)
{
    if (differences->length)
        buf_add_text(differences, "; ");
    return differences;
}

static void compare_uid(json_t *spec, json_t *facts, struct buf *differences)
{
    int64_t seen = json_get_int(facts, "uid", -1), wanted = json_get_int(spec, "uid", seen);
    if (seen != wanted)
        buf_printf(next(differences), "has uid %" PRId64 ", expected %" PRId64, seen, wanted);
}

static void compare_path(json_t *spec, json_t *facts, const char *key, struct buf *differences)
{
    const char *wanted = json_get_text(spec, key), *seen = json_get_text(facts, key);
    if (wanted && !path_same(wanted, seen))
        buf_printf(next(differences), "has %s %.100s, expected %.100s", key, *seen ? seen : "unset",
                   wanted);
}

static void compare_groups(json_t *spec, json_t *facts, struct buf *differences)
{
    struct buf lacking = {0};
    size_t i, count = 0;
    json_t *group;
    json_array_foreach(json_object_get(spec, "groups"), i, group) {
        if (!json_list_has(json_object_get(facts, "groups"), json_string_value(group)))
            buf_printf(&lacking, "%s%s", count++ ? ", " : "", json_string_value(group));
    }
    if (count > 0)
        buf_printf(next(differences), "is not in the group%s %.150s", count > 1 ? "s" : "",
                   lacking.data);
    buf_fini(&lacking);
}

/* Count the keys that `others` lacks, and give the place of the first. */
static size_t count_unmatched(json_t *keys, json_t *others, size_t *first)
{
    size_t count = 0;
    for (size_t i = json_array_size(keys); i-- > 0;) {
        const char *digest = json_get_text(json_array_get(keys, i), "sha256");
        if (!digest || !json_list_find(others, "sha256", digest)) {
            *first = i;
            count++;
        }
    }
    return count;
}

static void add_count_of_others(struct buf *differences, size_t count)
{
    if (count > 1)
        buf_printf(differences, " (and %zu more)", count - 1);
}

static void compare_keys(json_t *wanted, json_t *seen, struct buf *differences)
{
    size_t first = 0, count = count_unmatched(wanted, seen, &first);
    if (count > 0)
        buf_printf(next(differences), "lacks key %zu of ssh_keys", first + 1);
    add_count_of_others(differences, count);

    count = count_unmatched(seen, wanted, &first);
    if (count > 0)
        buf_printf(next(differences), "has an unlisted key in line %" PRId64 " of ~/" SSH_KEYS_FILE,
                   json_get_int(json_array_get(seen, first), "line", 0));
    add_count_of_others(differences, count);
}

static void compare_access(json_t *seen, const char *name, int64_t uid, int64_t mode,
                           struct buf *differences)
{
    if (json_get_int(seen, "uid", uid) != uid)
        buf_printf(next(differences), "does not own ~/%s", name);
    if (json_get_int(seen, "mode", mode) != mode)
        buf_printf(next(differences), "has mode %04" PRIo64 " on ~/%s, expected %04" PRIo64,
                   (uint64_t)json_get_int(seen, "mode", 0), name, (uint64_t)mode);
}

static void compare_ssh(json_t *spec, json_t *facts, struct buf *differences)
{
    json_t *wanted = json_object_get(spec, "keys"), *ssh = json_object_get(facts, "ssh");
    const char *trouble = json_get_text(ssh, "trouble");
    int64_t uid = json_get_int(facts, "uid", -1);
    if (!wanted)
        return;
    if (trouble) {
        buf_printf(next(differences), "has trouble with its keys: %.300s", trouble);
        return;
    }
    compare_keys(wanted, json_object_get(ssh, "keys"), differences);
    compare_access(json_object_get(ssh, "folder"), SSH_FOLDER, uid, SSH_FOLDER_MODE, differences);
    compare_access(json_object_get(ssh, "file"), SSH_KEYS_FILE, uid, SSH_KEYS_MODE, differences);
}

static void judge_present(json_t *spec, json_t *facts, struct verdict *verdict)
{
    const char *name = json_get_text(spec, "name");
    struct buf differences = {0};
    compare_uid(spec, facts, &differences);
    compare_path(spec, facts, "home", &differences);
    compare_path(spec, facts, "shell", &differences);
    compare_groups(spec, facts, &differences);
    compare_ssh(spec, facts, &differences);

    json_t *keys = json_object_get(spec, "keys");
    if (differences.length)
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the user %s %s", name, differences.data);
    else
        verdict_give(verdict, STATUS_IN_SYNC, "the user %s exists as declared%s%s", name,
                     keys ? ", with " : "",
                     keys ? count_of(json_array_size(keys), "SSH key").text : "");
    verdict_add_expected_seen(verdict, "as declared",
                              differences.length ? differences.data : "as declared");
    buf_fini(&differences);
}

static bool facts_make_sense(json_t *facts)
{
    json_t *exists = json_object_get(facts, "exists"), *ssh = json_object_get(facts, "ssh");
    if (!json_is_true(exists))
        return json_is_false(exists);
    json_t *keys = json_object_get(ssh, "keys");
    return json_get_int(facts, "uid", -1) >= 0 && json_get_text(facts, "home") &&
           json_get_text(facts, "shell") && json_is_array(json_object_get(facts, "groups")) &&
           (json_get_text(ssh, "trouble") ||
            (json_is_array(keys) && json_array_size(keys) <= SSH_KEYS_MAX));
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *name = json_get_text(spec, "name");
    bool exists = json_get_flag(facts, "exists"), absent = json_get_flag(spec, "absent");
    const char *expected = absent ? "absent" : "present", *seen = exists ? "present" : "absent";

    if (!facts_make_sense(facts)) {
        verdict_garbled(verdict);
    } else if (exists && !absent) {
        judge_present(spec, facts, verdict);
    } else if (!exists && absent) {
        verdict_give(verdict, STATUS_IN_SYNC, "the user %s is absent", name);
        verdict_add_expected_seen(verdict, expected, seen);
    } else {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "the user %s is %s, expected %s", name, seen,
                     expected);
        verdict_add_expected_seen(verdict, expected, seen);
    }
}

static json_t *fix_input(json_t *spec, json_t *facts)
{
    (void)facts;
    json_t *input = json_copy(spec);
    json_object_del(input, "keys");
    return input;
}

/* Only the groups that the fix may touch count, since an undone package may leave others behind.
 * They are keys, as an undo may change their order. */
static json_t *restorable_groups(json_t *spec, json_t *facts)
{
    json_t *groups = json_object(), *group;
    size_t i;
    json_array_foreach(json_object_get(facts, "groups"), i, group) {
        const char *name = json_string_value(group);
        if (name &&
            (json_get_flag(spec, "absent") || json_list_has(json_object_get(spec, "groups"), name)))
            json_put_flag(groups, name, true);
    }
    return groups;
}

/* A new ~/.ssh stays if something else has been put in it. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    json_t *ssh = json_object_get(spec, "keys") ? json_object_get(facts, "ssh") : NULL;
    return json_pack("{sO* sO* sO* sO* so sO* sO*}", "uid", json_object_get(facts, "uid"), "gid",
                     json_object_get(facts, "gid"), "home", json_object_get(facts, "home"), "shell",
                     json_object_get(facts, "shell"), "groups", restorable_groups(spec, facts),
                     "file", json_object_get(ssh, "file"), "keys", json_object_get(ssh, "keys"));
}

static bool paths_differ(json_t *spec, json_t *other, const char *key)
{
    const char *own = json_get_text(spec, key), *theirs = json_get_text(other, key);
    return own && theirs && !path_same(own, theirs);
}

static bool keys_differ(json_t *spec, json_t *other)
{
    json_t *own = json_object_get(spec, "keys"), *theirs = json_object_get(other, "keys");
    size_t first;
    return own && theirs &&
           (count_unmatched(own, theirs, &first) > 0 || count_unmatched(theirs, own, &first) > 0);
}

/* Without `home`, only the host knows the place. The usual one stands in for it. */
static char *implied_file(json_t *spec)
{
    const char *home = json_get_text(spec, "home"), *name = json_get_text(spec, "name");
    if (!json_object_get(spec, "ssh_keys"))
        return NULL;
    if (home)
        return xasprintf("%s/" SSH_KEYS_FILE, home);
    return xasprintf("%s/%s/" SSH_KEYS_FILE, text_equal(name, "root") ? "" : "/home", name);
}

static bool share_keys_file(json_t *spec, json_t *other)
{
    char *own = implied_file(spec), *theirs = implied_file(other);
    bool is_shared = own && theirs && path_same(own, theirs);
    free(own);
    free(theirs);
    return is_shared;
}

/* Groups add up, so they never clash. Two users cannot both own one file of keys. */
static bool contradicts(json_t *spec, json_t *other)
{
    if (!other)
        return json_object_get(spec, "keys") != NULL;
    if (!text_equal(json_get_text(spec, "name"), json_get_text(other, "name")))
        return share_keys_file(spec, other);
    int64_t uid = json_get_int(spec, "uid", -1);
    return json_get_flag(spec, "absent") != json_get_flag(other, "absent") ||
           (uid >= 0 && uid != json_get_int(other, "uid", uid)) ||
           paths_differ(spec, other, "home") || paths_differ(spec, other, "shell") ||
           keys_differ(spec, other);
}

const struct check_kind user_kind = {
    .name = "user",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"name", NULL},
    .contradicts = contradicts,
    .implied_file = implied_file,
    .validate = validate,
    .bind = bind,
    .judge = judge,
    .fix_input = fix_input,
    .restorable_facts = restorable_facts,
};
