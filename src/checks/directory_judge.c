#include "checks/directory_judge.h"

#include <string.h>

#include "checks/directory_tree.h"
#include "checks/file_attributes.h"
#include "checks/judge.h"

#define NAMES_SHOWN 3

enum difference { MISSING, OTHER_TYPE, OTHER_CONTENT, STRAY, OTHER_MODE, OTHER_OWNER, UNHASHED };

/* Each follows the folder's path, and is followed by names. */
static const char *const difference_words[] = {
    [MISSING] = "lacks",
    [OTHER_TYPE] = "has the wrong type of file at",
    [OTHER_CONTENT] = "differs from the source in",
    [STRAY] = "should not have",
    [OTHER_MODE] = "has the wrong mode on",
    [OTHER_OWNER] = "has the wrong owner on",
    [UNHASHED] = "has too much for the agent to hash in time, so it left out",
};

/* The names that sort first are kept, so that hosts with equal trees give equal reasons. */
struct first_names {
    const char *names[NAMES_SHOWN];
    size_t count; /* Of all. */
};

static void first_names_add(struct first_names *first, const char *name)
{
    first->count++;
    for (size_t i = 0; name && i < NAMES_SHOWN; i++) {
        const char *present = first->names[i];
        if (!present || strcmp(name, present) < 0) {
            first->names[i] = name;
            name = present;
        }
    }
}

static void add_clause(struct buf *reason, const struct first_names *found, enum difference what)
{
    const struct first_names *first = &found[what];
    if (first->count > 0)
        buf_printf(reason, "%s%s", reason->length ? "; " : "", difference_words[what]);
    for (size_t i = 0; i < NAMES_SHOWN && i < first->count; i++) {
        const char *joint = i == 0 ? "" : i + 1 == first->count ? " and" : ",";
        buf_printf(reason, "%s %.80s", joint, first->names[i]);
    }
    if (first->count > NAMES_SHOWN)
        buf_printf(reason, " and %s more", count_text(first->count - NAMES_SHOWN).text);
}

/* An owner whose names the facts had no room for is known by its numbers alone. */
static json_t *owner_of(json_t *facts, json_t *seen)
{
    json_t *described =
        json_object_get(json_object_get(facts, "owners"), tree_owner_key(seen).text);
    return described ? described : seen;
}

static void compare_entry(json_t *spec, json_t *facts, const char *name, struct first_names *found)
{
    json_t *wanted = json_object_get(json_object_get(spec, "entries"), name);
    json_t *seen = json_object_get(json_object_get(facts, "entries"), name);
    const char *owner = json_get_text(spec, "owner");
    if (!seen) {
        if (!json_get_flag(facts, "more"))
            first_names_add(&found[MISSING], name);
        return;
    }
    if (!tree_entry_is(seen, json_get_text(wanted, "type"))) {
        first_names_add(&found[OTHER_TYPE], name);
        return;
    }
    if (tree_entry_is(seen, "file") && !json_object_get(seen, "sha256"))
        first_names_add(&found[UNHASHED], name);
    else if (!tree_has_content(wanted, seen))
        first_names_add(&found[OTHER_CONTENT], name);
    if (!tree_has_mode(wanted, seen, json_get_text(spec, "file_mode")))
        first_names_add(&found[OTHER_MODE], name);
    if (owner && !tree_entry_is(seen, "link") && !file_has_owner(owner_of(facts, seen), owner))
        first_names_add(&found[OTHER_OWNER], name);
}

static void compare_entries(json_t *spec, json_t *facts, struct first_names *found)
{
    json_t *wanted = json_object_get(spec, "entries"), *entry;
    const char *name;
    json_object_foreach(wanted, name, entry)
        compare_entry(spec, facts, name, found);
    if (!json_get_flag(spec, "purge"))
        return;
    json_object_foreach(json_object_get(facts, "entries"), name, entry) {
        if (!json_object_get(wanted, name) && !tree_entry_is_pinned(entry))
            first_names_add(&found[STRAY], name);
    }
}

static void add_summary(json_t *spec, const struct first_names *found, struct verdict *verdict)
{
    size_t differences = 0;
    for (enum difference what = 0; what < UNHASHED; what++)
        differences += found[what].count;
    if (json_object_get(spec, "entries"))
        verdict_add_expected_seen(verdict, "as the source",
                                  differences ? count_of(differences, "difference").text
                                              : "no difference");
    else if (!verdict->expected[0])
        verdict_add_expected_seen(verdict, "a directory", "a directory");
}

static void give_in_sync(json_t *spec, const struct buf *matches, struct verdict *verdict)
{
    const char *state = !json_object_get(spec, "entries") ? "is a directory"
                        : json_get_flag(spec, "purge")    ? "matches its source, with no strays"
                                                          : "matches its source";
    verdict_give(verdict, STATUS_IN_SYNC, "%.200s %s%s%s", json_get_text(spec, "path"), state,
                 matches->length ? ", and has " : "", buf_text(matches));
}

static void judge_folder(json_t *spec, json_t *facts, struct verdict *verdict)
{
    struct file_findings folder = {.verdict = verdict};
    struct first_names found[ARRAY_LEN(difference_words)] = {0};
    file_attributes_compare(&folder, spec, facts);
    compare_entries(spec, facts, found);
    add_summary(spec, found, verdict);

    struct buf reason = {0};
    if (folder.differences.length)
        buf_printf(&reason, "has %s", folder.differences.data);
    for (enum difference what = 0; what < UNHASHED; what++)
        add_clause(&reason, found, what);
    enum status status = reason.length ? STATUS_OUT_OF_SYNC : STATUS_UNKNOWN;
    if (!reason.length)
        add_clause(&reason, found, UNHASHED);
    if (json_get_flag(facts, "more"))
        buf_printf(&reason, "%sholds more than the agent can list", reason.length ? "; " : "");
    if (!reason.length && folder.unknown)
        buf_add_text(&reason, folder.unknown);

    if (reason.length)
        verdict_give(verdict, status, "%.200s %s", json_get_text(spec, "path"), reason.data);
    else
        give_in_sync(spec, &folder.matches, verdict);
    buf_fini(&reason);
    buf_fini(&folder.matches);
    buf_fini(&folder.differences);
}

static bool folder_makes_sense(json_t *facts)
{
    json_t *entries = json_object_get(facts, "entries"), *entry;
    const char *name;
    json_object_foreach(entries, name, entry) {
        if (!file_type_in_words(json_get_text(entry, "type")) || !file_attributes_make_sense(entry))
            return false;
    }
    return json_is_object(entries) && file_attributes_make_sense(facts);
}

void directory_judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    const char *seen = file_type_in_words(json_get_text(facts, "type"));
    bool is_folder = tree_entry_is(facts, "directory");
    if (!seen || (is_folder && !folder_makes_sense(facts))) {
        verdict_garbled(verdict);
    } else if (is_folder) {
        judge_folder(spec, facts, verdict);
    } else {
        verdict_give(verdict, STATUS_OUT_OF_SYNC, "%.200s is %s, expected a directory",
                     json_get_text(spec, "path"), seen);
        verdict_add_expected_seen(verdict, "a directory", seen);
    }
}
