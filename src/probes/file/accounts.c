#include "probes/file/accounts.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#include "checks/owner.h"

/* Further names of one user or group id go into the facts of every file that it owns. Names beyond
 * this many are left out, and so do not match a check's `owner`. */
#define ALIASES_MAX 16

enum account_type { USER, GROUP };

static const struct {
    const char *word, *id_key, *table;
} account_types[] = {
    [USER] = {"user", "uid", "/etc/passwd"}, [GROUP] = {"group", "gid", "/etc/group"}};

/* A user or a group. With no `name` there is no such account. The name lasts until the next
 * look-up. */
struct account {
    const char *name;
    id_t id;
    gid_t gid; /* For a user, the login group. */
};

static struct account of_user(const struct passwd *user)
{
    return user ? (struct account){user->pw_name, user->pw_uid, user->pw_gid} : (struct account){0};
}

static struct account of_group(const struct group *group)
{
    return group ? (struct account){group->gr_name, group->gr_gid, group->gr_gid}
                 : (struct account){0};
}

static struct account read_next(FILE *table, enum account_type type)
{
    return type == USER ? of_user(fgetpwent(table)) : of_group(fgetgrent(table));
}

/* Find an account by `name` or, if that is NULL, by `id`. */
static struct account look_up(const struct root *root, enum account_type type, const char *name,
                              id_t id)
{
    struct error ignored;
    FILE *table =
        text_equal(root->path, "/") ? NULL : root_read(root, account_types[type].table, &ignored);
    if (!table && type == USER)
        return of_user(name ? getpwnam(name) : getpwuid(id));
    if (!table)
        return of_group(name ? getgrnam(name) : getgrgid(id));

    struct account account = read_next(table, type);
    while (account.name && (name ? !text_equal(account.name, name) : account.id != id))
        account = read_next(table, type);
    fclose(table);
    return account;
}

/* The names that the host's own table has for an id, with their login groups; NULL if there is no
 * table. */
static json_t *local_names(const struct root *root, enum account_type type, id_t id)
{
    struct error ignored;
    FILE *table = root_read(root, account_types[type].table, &ignored);
    if (!table)
        return NULL;
    json_t *names = json_object();
    for (struct account next; (next = read_next(table, type)).name;) {
        if (next.id == id && json_object_size(names) <= ALIASES_MAX)
            json_object_set_new(names, next.name, json_integer(next.gid));
    }
    fclose(table);
    return names;
}

/* Active Directory's names may be written in any case. */
static bool takes_any_case(const struct root *root, enum account_type type, const char *name,
                           id_t id)
{
    char *other = xstrdup(name);
    for (unsigned char *c = (unsigned char *)other; *c; c++)
        *c = (unsigned char)(isupper(*c) ? tolower(*c) : toupper(*c));
    struct account account = look_up(root, type, other, 0);
    free(other);
    return account.name && account.id == id;
}

/* Returns the member `key` of the facts, which becomes `empty` if it is missing. Takes over
 * `empty`. */
static json_t *member(json_t *facts, const char *key, json_t *empty)
{
    if (json_object_get(facts, key))
        json_decref(empty);
    else
        json_put(facts, key, empty);
    return json_object_get(facts, key);
}

static void describe(json_t *facts, const struct root *root, enum account_type type, id_t id)
{
    const char *word = account_types[type].word;
    struct account account = look_up(root, type, NULL, id);
    json_put_int(facts, account_types[type].id_key, id);
    if (!account.name)
        return;
    json_put_text(facts, word, account.name);
    if (type == USER)
        json_put_int(facts, "login_gid", account.gid);

    const char *name = json_get_text(facts, word);
    json_t *aliases = local_names(root, type, id);
    bool is_from_directory = aliases && json_object_del(aliases, name) < 0;
    if (is_from_directory && takes_any_case(root, type, name, id))
        json_array_append_new(member(facts, "any_case", json_array()), json_string(word));
    if (json_object_size(aliases) > 0)
        json_object_set(member(facts, "aliases", json_object()), word, aliases);
    json_decref(aliases);
}

void accounts_describe(json_t *facts, const struct root *root, uid_t uid, gid_t gid)
{
    describe(facts, root, USER, uid);
    describe(facts, root, GROUP, gid);
}

/* As for chown, digits are first of all a name, unless a plus comes before them. */
static int find(const struct root *root, enum account_type type, const char *text,
                struct account *account, struct error *err)
{
    int64_t number = account_number(text);
    *account = text[0] == '+' ? (struct account){0} : look_up(root, type, text, 0);
    if (!account->name && number >= 0)
        *account = (struct account){.name = text, .id = (id_t)number};
    if (account->name)
        return 0;
    return error_set(err, "this host has no %s \"%.64s\"; create it first, or give a number",
                     account_types[type].word, text);
}

static int find_owner(const struct root *root, const struct owner *owner, struct attributes *wanted,
                      struct error *err)
{
    struct account user = {.id = wanted->uid}, group = {.id = wanted->gid};
    if ((owner->user[0] && find(root, USER, owner->user, &user, err) < 0) ||
        (owner->group[0] && find(root, GROUP, owner->group, &group, err) < 0))
        return -1;
    wanted->uid = user.id;
    wanted->gid = owner->login_group ? user.gid : group.id;
    return 0;
}

int accounts_find_owner(const struct root *root, const char *text, struct attributes *wanted,
                        struct error *err)
{
    struct owner owner;
    struct error as_written, ignored;
    if (owner_parse(text, &owner, err) < 0)
        return -1;
    if (find_owner(root, &owner, wanted, &as_written) == 0 ||
        (owner_split_at_dot(&owner) && find_owner(root, &owner, wanted, &ignored) == 0))
        return 0;
    *err = as_written;
    return -1;
}
