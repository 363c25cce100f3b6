#include "api/frame/content_diff.h"

#include <stdlib.h>
#include <string.h>

#include "api/frame/text_diff.h"

/* The content that one version of a check wants. Each value is a text, or if `stored` the SHA-256
 * of a file. */
struct wanted {
    json_t *only;    /* If it is one file for every host. */
    json_t *by_name; /* Otherwise: one for each host, or a tree. */
    bool stored;

    json_t *tree;       /* Of a `directory` check: what is in each of its source folders. */
    const char *folder; /* If it has just one. Its files are then followed through a rename. */
};

struct comparison {
    struct file_store *files;
    json_t *contents;
    struct diff_budget budget;

    /* Of the change at hand. */
    struct wanted before, after;
    json_t *diffs;
    size_t left_out;
};

static struct wanted wanted_by(json_t *spec)
{
    json_t *templates = json_object_get(spec, "templates");
    json_t *by_name = templates ? templates : json_object_get(spec, "sources");
    if (!by_name)
        return (struct wanted){.only = json_object_get(spec, "content")};

    /* A name with a variable in it, or a folder's, is not itself among the files. */
    json_t *only =
        json_object_get(by_name, json_get_text_or(spec, templates ? "template" : "source", ""));
    json_t *tree = json_object_get(spec, "tree");
    return (struct wanted){
        .only = only,
        .by_name = only ? NULL : by_name,
        .stored = !templates,
        .tree = tree,
        .folder = json_object_size(tree) == 1 ? json_object_iter_key(json_object_iter(tree)) : NULL,
    };
}

/* False unless `given` is a text or {content_base64}. */
static bool read_given(const json_t *given, struct diff_side *side)
{
    if (!json_is_string(given))
        return diff_side_decode(side, json_get_text(given, "content_base64"));
    diff_side_set(side, json_string_value(given), json_string_length(given));
    return true;
}

static void load_side(const struct comparison *comparison, const struct wanted *wanted,
                      json_t *value, struct diff_side *side)
{
    if (!json_is_string(value))
        return;
    const char *sha256 = json_string_value(value);
    json_t *given = wanted->stored ? json_object_get(comparison->contents, sha256) : value;
    if (read_given(given, side))
        return;
    diff_side_load(side, comparison->files, sha256);
    if (side->state == DIFF_SIDE_LOST && json_is_integer(given))
        diff_side_set_size(side, (uint64_t)json_integer_value(given),
                           "binary, or more than a dry run sends");
}

/* If there is none, the file at hand is counted as left out. */
static bool has_room(struct comparison *comparison)
{
    bool is_spent = diff_budget_is_spent(&comparison->budget);
    comparison->left_out += is_spent;
    return !is_spent;
}

static void compare(struct comparison *comparison, const char *path, json_t *before, json_t *after)
{
    if (comparison->before.stored == comparison->after.stored && json_equal(before, after))
        return;
    if (!has_room(comparison))
        return;
    struct diff_side from = {.label = "before"}, to = {.label = "after"};
    load_side(comparison, &comparison->before, before, &from);
    load_side(comparison, &comparison->after, after, &to);
    text_diff_add(comparison->diffs, path, &from, &to, &comparison->budget);
    diff_side_fini(&from);
    diff_side_fini(&to);
}

/* What `other` has in the place of the file that `own` calls `name`. When a check moves between one
 * file for all hosts and a file for each, that is the one file. */
static json_t *counterpart(const struct wanted *own, const struct wanted *other, const char *name)
{
    if (other->only)
        return other->only;
    if (!own->folder || !other->folder || !text_starts_with(name, own->folder))
        return json_object_get(other->by_name, name);
    char *moved = xasprintf("%s%s", other->folder, name + strlen(own->folder));
    json_t *value = json_object_get(other->by_name, moved);
    free(moved);
    return value;
}

static void compare_files(struct comparison *comparison, const char *path)
{
    const struct wanted *before = &comparison->before, *after = &comparison->after;
    if (!before->by_name && !after->by_name && (before->only || after->only))
        compare(comparison, path, before->only, after->only);

    const char *name;
    json_t *value;
    json_object_foreach(after->by_name, name, value)
        compare(comparison, name, counterpart(after, before, name), value);
    json_object_foreach(before->by_name, name, value) {
        if (after->only || !counterpart(before, after, name))
            compare(comparison, name, value, after->only);
    }
}

/* `before` and `after` are what an entry of a tree is, such as "executable" or "link a.conf"; or
 * NULL. A plain file that comes or goes has its diff already. */
static void compare_entry(struct comparison *comparison, const char *folder, const char *name,
                          const char *before, const char *after)
{
    if (text_equal(before ? before : "file", after ? after : "file") || !has_room(comparison))
        return;
    char *path = xasprintf("%s/%s", folder, name);
    diff_summary_add(comparison->diffs, path, "%s -> %s", before ? before : "(none)",
                     after ? after : "(none)");
    comparison->budget.diffs++;
    free(path);
}

static json_t *listing_like(const struct wanted *own, const struct wanted *other,
                            const char *folder)
{
    return json_object_get(other->tree, own->folder && other->folder ? other->folder : folder);
}

static void compare_trees(struct comparison *comparison)
{
    const struct wanted *before = &comparison->before, *after = &comparison->after;
    const char *folder, *name;
    json_t *listing, *what;
    json_object_foreach(after->tree, folder, listing) {
        json_t *other = listing_like(after, before, folder);
        json_object_foreach(listing, name, what)
            compare_entry(comparison, folder, name, json_get_text(other, name),
                          json_string_value(what));
    }
    json_object_foreach(before->tree, folder, listing) {
        json_t *other = listing_like(before, after, folder);
        json_object_foreach(listing, name, what) {
            if (!json_object_get(other, name))
                compare_entry(comparison, folder, name, json_string_value(what), NULL);
        }
    }
}

static void add_diffs(struct comparison *comparison, json_t *change)
{
    json_t *before = json_object_get(change, "before"), *after = json_object_get(change, "after");
    const char *path = json_get_text_or(after, "path", json_get_text_or(before, "path", ""));
    comparison->before = wanted_by(before);
    comparison->after = wanted_by(after);
    comparison->diffs = json_array();
    comparison->left_out = 0;

    compare_files(comparison, path);
    compare_trees(comparison);
    if (comparison->left_out)
        diff_left_out_add(comparison->diffs, path, comparison->left_out);
    if (json_array_size(comparison->diffs) > 0)
        json_object_set(change, "diffs", comparison->diffs);
    json_decref(comparison->diffs);
}

void content_diffs_add(struct file_store *files, json_t *changes, json_t *contents)
{
    struct comparison comparison = {.files = files, .contents = contents};
    size_t i;
    json_t *change;
    json_array_foreach(changes, i, change) {
        if (text_equal(json_get_text(change, "section"), "checks"))
            add_diffs(&comparison, change);
    }
}

static bool stands_for(const json_t *given, const char *sha256)
{
    if (json_is_integer(given))
        return json_integer_value(given) >= 0;
    struct diff_side side = {0};
    bool matches = read_given(given, &side) && side.state == DIFF_SIDE_READ &&
                   text_equal(digest_of(buf_text(&side.bytes), side.bytes.length).hex, sha256);
    diff_side_fini(&side);
    return matches;
}

int content_diffs_check_contents(json_t *contents, struct error *err)
{
    if (!json_is_object(contents))
        return error_invalid(err, "expected a mapping from each file's SHA-256 to its content");
    const char *sha256;
    json_t *given;
    json_object_foreach(contents, sha256, given) {
        if (!stands_for(given, sha256)) {
            error_invalid(err, "expected a size, or content of at most %s that has this SHA-256",
                          count_of(DIFF_FILE_BYTES_MAX, "byte").text);
            return error_within(err, sha256);
        }
    }
    return 0;
}
