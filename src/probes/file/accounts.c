#include "probes/file/accounts.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#include "checks/values/owner.h"

/* Further names of one user or group id go into the facts of every file that it owns. Names beyond
 * this many are left out, and so do not match a check's `owner`. */
#define ALIASES_MAX 16

/* A user's groups go into the facts too. Those beyond this many are left out, a directory's first.
 */
#define GROUPS_MAX 1024

static const struct {
    const char *word, *id_key, *table;
} account_types[] = {
    [ACCOUNT_USER] = {"user", "uid", USERS_FILE}, [ACCOUNT_GROUP] = {"group", "gid", GROUPS_FILE}};

static struct account of_user(const struct passwd *user)
{
    if (!user)
        return (struct account){0};
    return (struct account){.name = user->pw_name,
                            .id = user->pw_uid,
                            .gid = user->pw_gid,
                            .home = user->pw_dir ? user->pw_dir : "",
                            .shell = user->pw_shell ? user->pw_shell : ""};
}

static struct account of_group(const struct group *group)
{
    if (!group)
        return (struct account){0};
    return (struct account){.name = group->gr_name,
                            .id = group->gr_gid,
                            .gid = group->gr_gid,
                            .has_members = group->gr_mem && group->gr_mem[0]};
}

static struct account read_next(FILE *table, enum account_type type)
{
    return type == ACCOUNT_USER ? of_user(fgetpwent(table)) : of_group(fgetgrent(table));
}

/* Closes the table. */
static struct account search(FILE *table, enum account_type type, const char *name, id_t id)
{
    struct account account = read_next(table, type);
    while (account.name && (name ? !text_equal(account.name, name) : account.id != id))
        account = read_next(table, type);
    fclose(table);
    return account;
}

struct account accounts_look_up(const struct root *root, enum account_type type, const char *name,
                                id_t id)
{
    struct error ignored;
    FILE *table =
        text_equal(root->path, "/") ? NULL : root_read(root, account_types[type].table, &ignored);
    if (!table && type == ACCOUNT_USER)
        return of_user(name ? getpwnam(name) : getpwuid(id));
    if (!table)
        return of_group(name ? getgrnam(name) : getgrgid(id));
    return search(table, type, name, id);
}

bool accounts_is_local(const struct root *root, enum account_type type, const char *name)
{
    struct error ignored;
    FILE *table = root_read(root, account_types[type].table, &ignored);
    return table && search(table, type, name, 0).name;
}

int accounts_require_tables(const struct root *root, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(account_types); i++) {
        FILE *table = root_read(root, account_types[i].table, err);
        if (!table)
            return -1;
        fclose(table);
    }
    return 0;
}

static void add_name(json_t *names, const char *name)
{
    if (name && !json_list_has(names, name) && json_array_size(names) < GROUPS_MAX)
        json_array_append_new(names, json_text(name));
}

json_t *accounts_local_memberships(const struct root *root, const char *user)
{
    struct error ignored;
    json_t *names = json_array();
    FILE *table = root_read(root, GROUPS_FILE, &ignored);
    if (!table)
        return names;
    for (const struct group *group; (group = fgetgrent(table));) {
        if (group->gr_mem && text_find((const char *const *)group->gr_mem, user) >= 0)
            add_name(names, group->gr_name);
    }
    fclose(table);
    return names;
}

json_t *accounts_groups(const struct root *root, const char *user, gid_t login_gid)
{
    json_t *names = accounts_local_memberships(root, user);
    gid_t ids[GROUPS_MAX] = {login_gid};
    int count = 1;
    if (text_equal(root->path, "/")) {
        count = GROUPS_MAX;
        getgrouplist(user, login_gid, ids, &count); /* It fills in as many as fit. */
    }
    for (int i = 0; i < count && i < GROUPS_MAX; i++)
        add_name(names, accounts_look_up(root, ACCOUNT_GROUP, NULL, ids[i]).name);
    return names;
}

json_t *accounts_local_names(const struct root *root, enum account_type type, id_t id)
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
    struct account account = accounts_look_up(root, type, other, 0);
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
    struct account account = accounts_look_up(root, type, NULL, id);
    json_put_int(facts, account_types[type].id_key, id);
    if (!account.name)
        return;
    json_put_text(facts, word, account.name);
    if (type == ACCOUNT_USER)
        json_put_int(facts, "login_gid", account.gid);

    const char *name = json_get_text(facts, word);
    json_t *aliases = accounts_local_names(root, type, id);
    bool is_from_directory = aliases && json_object_del(aliases, name) < 0;
    if (is_from_directory && takes_any_case(root, type, name, id))
        json_array_append_new(member(facts, "any_case", json_array()), json_string(word));
    if (json_object_size(aliases) > 0)
        json_object_set(member(facts, "aliases", json_object()), word, aliases);
    json_decref(aliases);
}

/* Whether only a change to a file of accounts_watch() can give this id another name. Where the
 * system is asked, a directory may name any id that the system's own file does not. */
static bool is_settled_by_file(const struct root *root, enum account_type type, id_t id)
{
    const char *path = account_types[type].table;
    if (!text_equal(root->path, "/") && root_has(root, path))
        return true;
    FILE *table = fopen(path, "re");
    return table && search(table, type, NULL, id).name;
}

static json_t *look_up_owner(const struct root *root, uid_t uid, gid_t gid)
{
    json_t *facts = json_object();
    describe(facts, root, ACCOUNT_USER, uid);
    describe(facts, root, ACCOUNT_GROUP, gid);
    return json_pack("{so sb}", "facts", facts, "watched",
                     is_settled_by_file(root, ACCOUNT_USER, uid) &&
                         is_settled_by_file(root, ACCOUNT_GROUP, gid));
}

void accounts_describe(json_t *facts, const struct probe_context *context, uid_t uid, gid_t gid)
{
    struct phrase key;
    snprintf(key.text, sizeof(key.text), "owner %u:%u", uid, gid);
    json_t *owner = json_incref(batch_find(context->batch, key.text));
    if (!owner) {
        owner = look_up_owner(&context->root, uid, gid);
        batch_share(context->batch, key.text, owner);
    }
    json_object_update(facts, json_object_get(owner, "facts"));
    if (!json_get_flag(owner, "watched"))
        batch_note_unwatched(context->batch);
    json_decref(owner);
}

static void watch_in_system(struct watch_list *watches, const char *path)
{
    struct error ignored;
    struct root system;
    if (root_init(&system, "/", &ignored) < 0) {
        watches->may_miss = true;
        return;
    }
    const struct root *own = watches->root;
    watches->root = &system;
    watch_list_add(watches, path);
    watches->root = own;
    root_fini(&system);
}

void accounts_watch(struct watch_list *watches)
{
    for (size_t i = 0; i < ARRAY_LEN(account_types); i++) {
        watch_list_add(watches, account_types[i].table);
        if (!root_has(watches->root, account_types[i].table))
            watch_in_system(watches, account_types[i].table);
    }
}

/* As for chown, digits are first of all a name, unless a plus comes before them. */
static int find(const struct root *root, enum account_type type, const char *text,
                struct account *account, struct error *err)
{
    int64_t number = account_number(text);
    *account = text[0] == '+' ? (struct account){0} : accounts_look_up(root, type, text, 0);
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
    if ((owner->user[0] && find(root, ACCOUNT_USER, owner->user, &user, err) < 0) ||
        (owner->group[0] && find(root, ACCOUNT_GROUP, owner->group, &group, err) < 0))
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
