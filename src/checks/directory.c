/* The kind `directory`.
 *
 * Input: "path", and "purge" to list all that is in the folder, or "names" ({PATH: true}) to list
 * only those. With neither, nothing in it is listed. The facts are those of checks/file.c, with no
 * "sha256". For a folder they also have:
 *   entries  by path within the folder. No link in it is followed. Each has:
 *              type             "file", "directory", "link", "fifo", "socket" or "device"
 *              mode, uid, gid   as for the folder
 *              sha256           of a file, unless it is too large or the time ran out
 *              target           of a link, unless that is not UTF-8
 *              is_mount         true for a mount point. With "purge", nothing in it is listed
 *              holds_mount      true for a folder on the way to one
 *              is_misnamed      true if its name is not UTF-8, so that its key only resembles that
 *   owners   for each "UID:GID" among the entries, what checks/file.c says of an owner
 *   more     true if some entries were left out, for lack of room
 *
 * The fixer's input: "path", "purge", "mode", "file_mode" and "owner" as in the spec; "entries" as
 * in checks/directory_tree.h; and in "files" the digests of the content that the host lacks. */
#include <stdlib.h>
#include <string.h>

#include "checks/directory_judge.h"
#include "checks/directory_tree.h"
#include "checks/file_attributes.h"
#include "checks/kinds.h"
#include "checks/system_folders.h"
#include "checks/validate.h"

static int refuse_names(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "this follows from \"source\"; leave it out");
}

/* So a final slash in a bound path has come from a variable. */
static int check_tidy_path(json_t **value, struct error *err)
{
    if (check_path(value, err) < 0)
        return -1;
    char *tidy = path_tidy(json_string_value(*value));
    json_decref(*value);
    *value = json_string(tidy);
    free(tidy);
    return 0;
}

static const struct field fields[] = {
    {.name = "path",
     .flags = FIELD_REQUIRED | FIELD_INPUT | FIELD_REFUSES_CLASH,
     .check = check_tidy_path},
    {.name = "source"},
    {.name = "sources", .type = FIELD_ANY, .flags = FIELD_VERBATIM, .check = check_sources},
    {.name = "tree", .type = FIELD_ANY, .flags = FIELD_VERBATIM},
    {.name = "purge", .type = FIELD_FLAG, .flags = FIELD_INPUT},
    {.name = "mode", .check = check_mode},
    {.name = "file_mode", .check = check_mode},
    {.name = "owner", .check = check_owner},
    /* Only bind() sets this. It is a field so that it reaches the probe. */
    {.name = "names", .type = FIELD_ANY, .flags = FIELD_INPUT, .check = refuse_names},
    {0},
};

static int check_purged_path(json_t *spec, struct error *err)
{
    const char *path = json_get_text(spec, "path");
    if (!json_get_flag(spec, "purge") || !path_is_system_folder(path))
        return 0;
    error_invalid(err,
                  "%.200s is a system folder, so \"purge\" is refused for it; leave that out, or "
                  "name a folder of your own",
                  path);
    return error_within(err, "path");
}

/* With an empty variable, /opt/till/${vars.lane} names the folder that holds every lane. */
static int check_last_name(json_t *spec, struct error *err)
{
    const char *path = json_get_text(spec, "path"), *last = strrchr(path, '/') + 1;
    if (!json_get_flag(spec, "purge") || (*last && !text_equal(last, ".")))
        return 0;
    return error_invalid(err,
                         "%.200s is not purged, since a variable has left its last name empty; "
                         "give the variable a value with no final slash",
                         path);
}

/* An empty folder is more often a failed build or checkout than a wish to delete everything. */
static int check_purged_sources(json_t *spec, struct error *err)
{
    const char *folder;
    json_t *listing;
    json_object_foreach(json_object_get(spec, "tree"), folder, listing) {
        if (json_get_flag(spec, "purge") && json_object_size(listing) == 0) {
            error_invalid(err,
                          "the source folder %.200s is empty, so \"purge\" would delete all that "
                          "is in %.200s; if you mean that, put a file such as .keep in it",
                          folder, json_get_text(spec, "path"));
            return error_within(err, "source");
        }
    }
    return 0;
}

static int check_without_source(json_t *spec, struct error *err)
{
    static const char *const keys[] = {"purge", "file_mode"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *value = json_object_get(spec, keys[i]);
        if (value && !json_is_false(value)) {
            error_invalid(err, "\"%s\" needs a \"source\"", keys[i]);
            return error_within(err, keys[i]);
        }
    }
    return 0;
}

static int validate(json_t *spec, struct error *err)
{
    if (!text_has_variable(json_get_text(spec, "path")) && check_purged_path(spec, err) < 0)
        return -1;
    if (require_filled_in(spec, "source", "sources", err) < 0 ||
        require_filled_in(spec, "source", "tree", err) < 0)
        return -1;
    if (!json_object_get(spec, "source"))
        return check_without_source(spec, err);
    if (tree_validate(json_object_get(spec, "tree"), json_object_get(spec, "sources"), err) < 0) {
        error_prefix(err, "source");
        return error_within(err, "source");
    }
    return check_purged_sources(spec, err);
}

static json_t *names_of(json_t *entries)
{
    json_t *names = json_object(), *entry;
    const char *name;
    json_object_foreach(entries, name, entry)
        json_put_flag(names, name, true);
    return names;
}

/* Without `purge`, the rest of the folder is none of our business: it may be huge, or secret. */
static int bind(json_t *spec, struct error *err)
{
    if (file_attributes_bind(spec, err) < 0 || check_purged_path(spec, err) < 0 ||
        check_last_name(spec, err) < 0)
        return -1;
    const char *source = json_get_text(spec, "source");
    if (!source)
        return 0;
    char *folder = path_tidy(source);
    json_t *entries =
        tree_bind(json_object_get(spec, "tree"), json_object_get(spec, "sources"), folder);
    free(folder);
    if (!entries)
        return error_invalid(err,
                             "the source folder %.300s was not there at the last apply; create it "
                             "beside the fleet file and apply again",
                             source);
    json_put(spec, "entries", entries);
    if (!json_get_flag(spec, "purge"))
        json_put(spec, "names", names_of(entries));
    json_object_del(spec, "sources");
    json_object_del(spec, "tree");
    return 0;
}

/* Each digest once, though several files may have it. */
static json_t *lacking_files(json_t *spec, json_t *facts)
{
    json_t *files = json_array(), *listed = json_object(), *wanted;
    const char *name;
    json_object_foreach(json_object_get(spec, "entries"), name, wanted) {
        const char *sha256 = json_get_text(wanted, "sha256");
        json_t *seen = json_object_get(json_object_get(facts, "entries"), name);
        if (sha256 && !tree_has_content(wanted, seen) && !json_object_get(listed, sha256)) {
            json_put_flag(listed, sha256, true);
            json_array_append(files, json_object_get(wanted, "sha256"));
        }
    }
    json_decref(listed);
    return files;
}

static json_t *fix(json_t *spec, json_t *facts)
{
    static const char *const keys[] = {"path", "purge", "mode", "file_mode", "owner", "entries"};
    json_t *input = json_pack("{so}", "files", lacking_files(spec, facts));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(input, keys[i], json_object_get(spec, keys[i]));
    return input;
}

/* The names of accounts are left out, as for a file. A folder that the fix makes stays if something
 * else has filled it since, and which entries fit in the facts is a matter of chance. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    if (tree_entry_is(facts, "missing"))
        return NULL;
    return json_pack("{sO* sO* sO* sO* sO*}", "type", json_object_get(facts, "type"), "mode",
                     json_object_get(facts, "mode"), "uid", json_object_get(facts, "uid"), "gid",
                     json_object_get(facts, "gid"), "entries",
                     json_get_flag(facts, "more") ? NULL : json_object_get(facts, "entries"));
}

/* Whether `other` would change or purge an entry of `spec`. */
static bool entries_are_at_risk(json_t *spec, json_t *other)
{
    const char *name;
    json_t *own;
    json_object_foreach(json_object_get(spec, "entries"), name, own) {
        json_t *theirs = json_object_get(json_object_get(other, "entries"), name);
        if (theirs ? !json_equal(own, theirs) : json_get_flag(other, "purge"))
            return true;
    }
    return false;
}

static bool contradicts(json_t *spec, json_t *other)
{
    return !other || (path_same(json_get_text(spec, "path"), json_get_text(other, "path")) &&
                      (file_attributes_contradict(spec, other) ||
                       entries_are_at_risk(spec, other) || entries_are_at_risk(other, spec)));
}

/* Whether the source has this name, or has a file or a link in place of a folder on its way. */
static bool source_claims(json_t *entries, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        json_t *above = json_object_getn(entries, name, (size_t)(slash - name));
        if (!tree_entry_is(above, "directory"))
            return above != NULL;
    }
    return json_object_get(entries, name) != NULL;
}

static bool dictates_within(json_t *spec, const char *path)
{
    char *folder = path_tidy(json_get_text(spec, "path"));
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    bool is_within = text_starts_with(path, folder) && path[length] == '/';
    free(folder);
    return is_within && (json_get_flag(spec, "purge") ||
                         source_claims(json_object_get(spec, "entries"), path + length + 1));
}

const struct check_kind directory_kind = {
    .name = "directory",
    .fields = fields,
    .places = CHECK_ON_AGENT,
    .owned_keys = (const char *const[]){"path", NULL},
    .contradicts = contradicts,
    .hashes_files = true,
    .dictates_within = dictates_within,
    .validate = validate,
    .bind = bind,
    .judge = directory_judge,
    .fix_input = fix,
    .unsized_downloads = lacking_files,
    .restorable_facts = restorable_facts,
};
