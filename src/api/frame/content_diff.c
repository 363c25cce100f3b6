#include "api/frame/content_diff.h"

#include "api/frame/text_diff.h"

/* The content that one version of a check wants. Each value is a text, or if `stored` the SHA-256
 * of a file. */
struct wanted {
    json_t *only;    /* If it is one file for every host. */
    json_t *by_name; /* Otherwise: one for each host, or a tree. */
    bool stored;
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
    return (struct wanted){.only = only, .by_name = only ? NULL : by_name, .stored = !templates};
}

static void load_side(const struct comparison *comparison, const struct wanted *wanted,
                      json_t *value, struct diff_side *side)
{
    if (!json_is_string(value))
        return;
    const char *sha256 = json_string_value(value);
    json_t *given = wanted->stored ? json_object_get(comparison->contents, sha256) : value;
    if (json_is_string(given)) {
        diff_side_set(side, json_string_value(given), json_string_length(given));
        return;
    }
    diff_side_load(side, comparison->files, sha256);
    if (side->state == DIFF_SIDE_LOST && json_is_integer(given))
        diff_side_set_size(side, (uint64_t)json_integer_value(given));
}

static void compare(struct comparison *comparison, const char *path, json_t *before, json_t *after)
{
    if (comparison->before.stored == comparison->after.stored && json_equal(before, after))
        return;
    if (diff_budget_is_spent(&comparison->budget)) {
        comparison->left_out++;
        return;
    }
    struct diff_side from = {.label = "before"}, to = {.label = "after"};
    load_side(comparison, &comparison->before, before, &from);
    load_side(comparison, &comparison->after, after, &to);
    text_diff_add(comparison->diffs, path, &from, &to, &comparison->budget);
    diff_side_fini(&from);
    diff_side_fini(&to);
}

/* When a check moves between one file for all hosts and a file for each, each of those is compared
 * with the one. */
static void compare_files(struct comparison *comparison, const char *path)
{
    const struct wanted *before = &comparison->before, *after = &comparison->after;
    if (!before->by_name && !after->by_name && (before->only || after->only))
        compare(comparison, path, before->only, after->only);

    const char *name;
    json_t *value;
    json_object_foreach(after->by_name, name, value)
        compare(comparison, name,
                before->only ? before->only : json_object_get(before->by_name, name), value);
    json_object_foreach(before->by_name, name, value) {
        if (!json_object_get(after->by_name, name))
            compare(comparison, name, value, after->only);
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
    if (comparison->left_out)
        diff_summary_add(comparison->diffs, path,
                         "%s left out, since one reply holds no more diffs",
                         count_of(comparison->left_out, "file").text);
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
