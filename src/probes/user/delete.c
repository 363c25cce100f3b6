#include "probes/user/delete.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "checks/values/owner.h"
#include "probes/user/tools.h"
#include "sys/file.h"

#define SHADOW_FILE "/etc/shadow"

/* The tables are read whole, so with a larger one the deletion cannot be saved. */
#define TABLE_BYTES_MAX (64 << 20)

/* The columns of the three sorts of table. */
enum { PASSWD_HASH = 1, PASSWD_UID, PASSWD_GID, PASSWD_COMMENT, PASSWD_HOME, PASSWD_SHELL };
enum { SHADOW_HASH = 1, SHADOW_AGEING };
enum { RANGE_FIRST = 1, RANGE_COUNT };
#define COLUMNS_MAX 9

static const char *const range_tables[] = {"subuid", "subgid"};

/* A line, cut up in place. The columns that it lacks are empty. */
struct row {
    const char *columns[COLUMNS_MAX];
};

static struct row next_row(char **rest)
{
    struct row row;
    char *line = strsep(rest, "\n");
    for (size_t i = 0; i < COLUMNS_MAX; i++)
        row.columns[i] = line ? strsep(&line, ":") : "";
    return row;
}

/* Append the lines of a table that are about this user. A missing table has none. */
static int find_lines(const struct root *root, const char *path, const char *name,
                      struct buf *lines, struct error *err)
{
    FILE *table = root_read(root, path, err);
    if (!table)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    struct buf text = {0};
    int rc = fd_read_all(fileno(table), TABLE_BYTES_MAX, &text, err);
    fclose(table);
    for (char *rest = text.data; rc == 0 && rest;) {
        const char *line = strsep(&rest, "\n");
        if (text_starts_with(line, name) && line[strlen(name)] == ':')
            buf_printf(lines, "%s\n", line);
    }
    buf_fini(&text);
    return rc < 0 ? error_prefix(err, "%s", path) : 0;
}

/* A user's own lines. They point into `text`. */
struct record {
    struct buf text;
    struct row passwd, shadow;
};

static void record_split(struct record *record)
{
    char *rest = record->text.data;
    record->passwd = next_row(&rest);
    record->shadow = next_row(&rest);
}

static bool has_shadow(const struct record *record)
{
    return record->shadow.columns[0][0] != '\0';
}

static const char *hash_of(const struct record *record)
{
    return has_shadow(record) ? record->shadow.columns[SHADOW_HASH]
                              : record->passwd.columns[PASSWD_HASH];
}

static int find_own_lines(const struct root *root, const char *name, struct buf *lines,
                          struct error *err)
{
    if (find_lines(root, USERS_FILE, name, lines, err) < 0)
        return -1;
    if (lines->length && strchr(lines->data, '\n')[1])
        return error_set(err, USERS_FILE " has more than one line for %s", name);
    return find_lines(root, SHADOW_FILE, name, lines, err);
}

static int note_ranges(const struct root *root, const char *table, json_t *entry, struct error *err)
{
    struct buf lines = {0};
    char *path = xasprintf("/etc/%s", table);
    int rc = find_lines(root, path, json_get_text(entry, "name"), &lines, err);
    json_t *ranges = json_array();
    for (char *rest = lines.data; rest && *rest;) {
        struct row row = next_row(&rest);
        uint64_t first = strtoull(row.columns[RANGE_FIRST], NULL, 10);
        uint64_t count = strtoull(row.columns[RANGE_COUNT], NULL, 10);
        if (count > 0)
            json_array_append_new(ranges,
                                  json_sprintf("%" PRIu64 "-%" PRIu64, first, first + count - 1));
    }
    json_put(entry, table, ranges);
    free(path);
    buf_fini(&lines);
    return rc;
}

static int copy_own_lines(struct saving *saving, const struct root *root, json_t *entry,
                          struct error *err)
{
    json_put(entry, "copy", json_sprintf("user-%zu", json_array_size(saving->step->entries)));
    char *copy = saved_step_path(saving->step, json_get_text(entry, "copy"));
    struct buf lines = {0};
    int rc = find_own_lines(root, json_get_text(entry, "name"), &lines, err);
    if (rc == 0)
        rc = saving_claim_room(saving, (int64_t)lines.length, err);
    if (rc == 0)
        rc = file_replace(copy, buf_text(&lines), lines.length, S_IRUSR | S_IWUSR, err);
    buf_fini(&lines);
    free(copy);
    return rc;
}

static int save(struct saving *saving, const struct root *root, const char *name, uid_t uid,
                struct error *err)
{
    json_t *entry = json_pack("{ss sb so so}", "name", name, "deleted", true, "groups",
                              accounts_local_memberships(root, name), "uid_holders",
                              accounts_local_names(root, ACCOUNT_USER, uid));
    account_note_namesake(root, entry);
    int rc = copy_own_lines(saving, root, entry, err);
    for (size_t i = 0; rc == 0 && i < ARRAY_LEN(range_tables); i++)
        rc = note_ranges(root, range_tables[i], entry, err);
    if (rc == 0)
        return saving_add(saving, "user", entry, err);
    json_decref(entry);
    return -1;
}

int user_delete(struct fix_context *context, const char *name, struct error *err)
{
    const struct root *root = &context->host.root;
    struct saving *saving = &context->saving;
    struct account user = accounts_look_up(root, ACCOUNT_USER, name, 0);
    if (!user.name)
        return 0;
    if (saving_is_wanted(saving) && save(saving, root, name, user.id, err) < 0 &&
        saving_fall_short(saving, err) < 0)
        return -1;
    if (account_tool_run(context, account_tool(context, "userdel"), name, err) == 0)
        return 0;
    /* userdel writes /etc/passwd before any other table. */
    return accounts_is_local(root, ACCOUNT_USER, name) ? saving_fail_untouched(saving) : -1;
}

/* The caller frees the record's text either way. */
static int read_copy(const struct fix_context *context, json_t *entry, struct record *record,
                     struct error *err)
{
    const char *name = json_get_text_or(entry, "name", "");
    char *copy = saved_step_path(context->undoing, json_get_text_or(entry, "copy", ""));
    int rc = file_read(copy, TABLE_BYTES_MAX, &record->text, err);
    free(copy);
    record_split(record);
    if (rc == 0 && text_equal(record->passwd.columns[0], name))
        return 0;
    return error_as(err, ERROR_CONFLICT, "the copy of the user %s is missing or damaged", name);
}

/* A user of that name may be one that an earlier try of the undo has begun to bring back. */
static int check_not_remade(const struct root *root, const struct record *old, struct error *err)
{
    const char *name = old->passwd.columns[0];
    struct record now = {0};
    int rc = find_own_lines(root, name, &now.text, err);
    record_split(&now);
    bool is_ours =
        text_equal(now.passwd.columns[PASSWD_UID], old->passwd.columns[PASSWD_UID]) &&
        (text_equal(hash_of(&now), hash_of(old)) || !hash_of(&now)[strspn(hash_of(&now), "!")]);
    if (rc == 0 && now.text.length && !is_ours)
        rc = error_as(err, ERROR_CONFLICT, "another user %s has been made since the fix", name);
    buf_fini(&now.text);
    return rc;
}

/* What the same step has created is gone again before this entry's turn. */
static int check_id_is_free(const struct fix_context *context, json_t *entry,
                            enum account_type type, int64_t id, struct error *err)
{
    const char *name = json_get_text(entry, "name");
    const struct root *root = &context->host.root;
    if (id < 0 || accounts_look_up(root, type, name, 0).name)
        return 0;
    const char *holder = accounts_look_up(root, type, NULL, (id_t)id).name;
    if (!holder || saved_step_find(context->undoing, "user", "created", holder) ||
        (type == ACCOUNT_USER && json_object_get(json_object_get(entry, "uid_holders"), holder)))
        return 0;
    return error_as(err, ERROR_CONFLICT, "the %s of %s has gone to %.64s since the fix",
                    type == ACCOUNT_USER ? "uid" : "gid", name, holder);
}

int user_delete_undo_check(struct fix_context *context, json_t *entry, struct error *err)
{
    struct record old = {0};
    int rc = read_copy(context, entry, &old, err);
    if (rc == 0)
        rc = check_not_remade(&context->host.root, &old, err);
    if (rc == 0)
        rc = check_id_is_free(context, entry, ACCOUNT_USER,
                              account_number(old.passwd.columns[PASSWD_UID]), err);
    if (rc == 0)
        rc = check_id_is_free(context, entry, ACCOUNT_GROUP,
                              json_get_int(entry, "namesake_gid", -1), err);
    buf_fini(&old.text);
    return rc;
}

/* --system leaves no mark on an account. It keeps useradd from adding a mailbox and new ranges. */
static int restore_account(struct fix_context *context, json_t *entry, const struct row *passwd,
                           struct error *err)
{
    const char *name = passwd->columns[0];
    if (accounts_is_local(&context->host.root, ACCOUNT_USER, name))
        return 0;
    json_t *command = TOOL_ADD(account_tool(context, "useradd"), "--system", "--no-create-home",
                               "--no-user-group", "--no-log-init");
    if (json_object_size(json_object_get(entry, "uid_holders")) > 1)
        TOOL_ADD(command, "--non-unique");
    tool_add_format(command, "--uid=%s", passwd->columns[PASSWD_UID]);
    tool_add_format(command, "--gid=%s", passwd->columns[PASSWD_GID]);
    tool_add_format(command, "--comment=%s", passwd->columns[PASSWD_COMMENT]);
    tool_add_format(command, "--home-dir=%s", passwd->columns[PASSWD_HOME]);
    tool_add_format(command, "--shell=%s", passwd->columns[PASSWD_SHELL]);
    return account_tool_run(context, command, name, err);
}

/* This comes after the hash, since setting that also sets the day of the last change. */
static int restore_ageing(struct fix_context *context, const struct record *old, struct error *err)
{
    static const char *const options[] = {"lastday",  "mindays",  "maxdays",
                                          "warndays", "inactive", "expiredate"};
    if (!has_shadow(old))
        return 0;
    json_t *command = account_tool(context, "chage");
    for (size_t i = 0; i < ARRAY_LEN(options); i++) {
        const char *days = old->shadow.columns[SHADOW_AGEING + i];
        tool_add_format(command, "--%s=%s", options[i], *days ? days : "-1");
    }
    return account_tool_run(context, command, old->passwd.columns[0], err);
}

/* usermod passes over a range that the user has already. */
static int restore_ranges(struct fix_context *context, json_t *entry, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(range_tables); i++) {
        size_t j;
        json_t *range;
        json_array_foreach(json_object_get(entry, range_tables[i]), j, range) {
            json_t *command = account_tool(context, "usermod");
            tool_add_format(command, "--add-%ss=%s", range_tables[i], json_string_value(range));
            if (account_tool_run(context, command, json_get_text(entry, "name"), err) < 0)
                return -1;
        }
    }
    return 0;
}

static int restore(struct fix_context *context, json_t *entry, const struct record *old,
                   struct error *err)
{
    const char *name = old->passwd.columns[0];
    if (account_restore_namesake(context, entry, err) < 0 ||
        restore_account(context, entry, &old->passwd, err) < 0 ||
        account_set_hash(context, name, hash_of(old), err) < 0 ||
        restore_ageing(context, old, err) < 0 ||
        account_set_memberships(context, name, json_object_get(entry, "groups"), true, err) < 0)
        return -1;
    return restore_ranges(context, entry, err);
}

int user_delete_undo(struct fix_context *context, json_t *entry, struct error *err)
{
    struct record old = {0};
    int rc = read_copy(context, entry, &old, err) < 0 ? -1 : restore(context, entry, &old, err);
    buf_fini(&old.text);
    return rc;
}
