/* The kind `patch`; its facts are described in patch.h. A bound spec has
 *   wanted     [{id, sha256, content, payload, sw_version, reboot_required}], requirements first
 *   unwanted   [{id, payload, reboot_required}], requirements last
 * and so has the input of its fix, as `install` and `remove`, beside `files`. An entry for
 * StarlingX may also have
 *   base         the id of the base release that it requires, however indirectly
 *   committed    true
 *   forced       true, if it was removed although it is unremovable
 * Under CHECK_UNHASHED, the spec has {ID: bytes} for the files of the wanted patches. */
#include "checks/patch.h"

#include <stdlib.h>
#include <string.h>

#include "checks/judge.h"
#include "checks/kinds.h"
#include "checks/patch_cleanup.h"

/* A verdict's reason is one line, so it names this many patches and counts the rest. */
#define IDS_NAMED_MAX 5

static json_t *excerpt(const char *id, json_t *item, bool wanted)
{
    static const char *const keys[] = {"payload", "reboot_required", "sha256", "content",
                                       "sw_version"};
    json_t *entry = json_pack("{ss}", "id", id);
    for (size_t i = 0; i < (wanted ? ARRAY_LEN(keys) : 2); i++)
        json_object_set(entry, keys[i], json_object_get(item, keys[i]));
    if (text_equal(json_get_text(item, "payload"), "muster"))
        return entry;
    if (wanted && text_equal(json_get_text(item, "state"), "Committed"))
        json_put_flag(entry, "committed", true);
    if (!wanted && !patch_is_applied(item) && json_get_flag(item, "unremovable"))
        json_put_flag(entry, "forced", true);
    return entry;
}

/* The base release that the item requires. `entries` has, by id, the entries of all the patches
 * that it requires. An applied patch requires nothing else but a base release. */
static json_t *base_required_by(json_t *item, json_t *entries)
{
    size_t i;
    json_t *id;
    json_array_foreach(json_object_get(item, "requires"), i, id) {
        json_t *entry = json_object_get(entries, json_string_value(id));
        json_t *base = entry ? json_object_get(entry, "base") : id;
        if (base)
            return base;
    }
    return NULL;
}

static json_t *sizes_of(json_t *items)
{
    json_t *sizes = json_object(), *item;
    const char *id;
    json_object_foreach(items, id, item)
        json_object_set(sizes, id, json_object_get(item, "size"));
    return sizes;
}

/* What a selected patch requires is wanted too, whatever its own selector says. */
static int bind(json_t *spec, struct error *err)
{
    (void)err;
    json_t *catalogue = json_object_get(spec, "catalogue"), *item;
    json_t *needed = json_object(), *all = json_object();
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (patch_is_applied(item) && json_get_flag(item, "selected"))
            patch_order(catalogue, id, needed);
        patch_order(catalogue, id, all);
    }
    json_t *wanted = json_array(), *unwanted = json_array(), *entries = json_object();
    json_object_foreach(all, id, item) {
        if (!json_object_get(needed, id)) {
            json_array_insert_new(unwanted, 0, excerpt(id, item, false));
            continue;
        }
        json_t *entry = excerpt(id, item, true);
        json_object_set(entry, "base", base_required_by(item, entries));
        json_object_set(entries, id, entry);
        json_array_append_new(wanted, entry);
    }
    json_decref(entries);
    json_decref(all);
    json_put(spec, CHECK_UNHASHED, sizes_of(needed));
    json_put(spec, "wanted", wanted);
    json_put(spec, "unwanted", unwanted);
    json_object_del(spec, "catalogue");
    json_decref(needed);
    return 0;
}

static json_t *seen_on_host(json_t *facts, json_t *entry)
{
    return json_object_get(json_object_get(facts, "patches"), json_get_text(entry, "id"));
}

/* USM numbers the patches of the release 24.09 as 24.09.1 and so on. */
static bool is_for_release(json_t *entry, const char *release)
{
    const char *version = json_get_text_or(entry, "sw_version", "");
    if (!release || !text_starts_with(version, release))
        return false;
    return version[strlen(release)] == '\0' || version[strlen(release)] == '.';
}

static bool takes_payload(json_t *facts, json_t *patch)
{
    const char *taken = json_get_text(facts, "payload"), *payload = json_get_text(patch, "payload");
    return text_equal(payload, taken) ||
           (text_equal(taken, "usm") && text_equal(payload, "ostree"));
}

bool patch_is_same_line(const char *id, const char *other)
{
    const char *dot = strrchr(id, '.');
    return dot && strncmp(id, other, (size_t)(dot + 1 - id)) == 0;
}

/* An image that came with patches is named after the last of them, so acme-24.09.2 stands for
 * acme-24.09.0. */
static bool builds_on(json_t *patch, json_t *base, const char *release)
{
    const char *version = json_get_text_or(patch, "sw_version", "");
    const char *required = json_get_text(patch, "base");
    if (required && !patch_is_same_line(required, json_get_text_or(base, "id", "")))
        return false;
    return text_equal(version, release) ||
           strverscmp(version, json_get_text_or(base, "version", "")) > 0;
}

bool patch_suits(json_t *facts, json_t *patch)
{
    json_t *releases = json_object_get(facts, "releases"), *base = json_object_get(facts, "base");
    if (!takes_payload(facts, patch))
        return false;
    if (!releases || seen_on_host(facts, patch))
        return true;
    for (size_t i = 0; i < json_array_size(releases); i++) {
        const char *release = json_string_value(json_array_get(releases, i));
        if (is_for_release(patch, release))
            return !base || builds_on(patch, base, release);
    }
    return false;
}

/* What is wrong with a wanted patch, to follow its id; NULL if nothing is. */
static const char *shortfall(json_t *facts, json_t *entry)
{
    json_t *seen = seen_on_host(facts, entry);
    const char *state = json_get_text(seen, "state"), *content = json_get_text(seen, "content");
    if (!patch_suits(facts, entry))
        return NULL;
    if (!seen)
        return "is not installed";
    if (content && !text_equal(content, json_get_text(entry, "content")))
        return "is installed with other content";
    if (text_equal(state, "damaged"))
        return "has been overwritten";
    if (text_equal(state, "awaiting-reboot"))
        return "awaits a reboot";
    return text_equal(state, "installed") ? NULL : "is only partly installed";
}

static const char *excess(json_t *facts, json_t *entry)
{
    json_t *seen = patch_suits(facts, entry) ? seen_on_host(facts, entry) : NULL;
    if (!seen)
        return NULL;
    return text_equal(json_get_text(seen, "state"), "awaiting-reboot")
               ? "awaits a reboot"
               : "is still installed, though removed";
}

typedef const char *difference(json_t *facts, json_t *entry);

static json_t *differing(json_t *spec, const char *list, json_t *facts, difference *differs)
{
    json_t *found = json_array(), *entry;
    size_t i;
    json_array_foreach(json_object_get(spec, list), i, entry) {
        if (differs(facts, entry))
            json_array_append(found, entry);
    }
    return found;
}

static bool lacks_only_reboot(json_t *facts, json_t *entry)
{
    json_t *seen = seen_on_host(facts, entry);
    return text_equal(json_get_text(seen, "state"), "awaiting-reboot") &&
           json_equal(json_object_get(seen, "content"), json_object_get(entry, "content"));
}

static json_t *fix(json_t *spec, json_t *facts)
{
    json_t *install = differing(spec, "wanted", facts, shortfall), *files = json_array(), *entry;
    size_t i;
    json_array_foreach(install, i, entry) {
        if (!lacks_only_reboot(facts, entry))
            json_array_append(files, json_object_get(entry, "sha256"));
    }
    return json_pack("{so so so}", "install", install, "remove",
                     differing(spec, "unwanted", facts, excess), "files", files);
}

static json_t *prestage(json_t *spec, json_t *facts)
{
    json_t *input = fix(spec, facts);
    json_put(input, "remove", json_array());
    json_put_flag(input, "prestage", true);
    return input;
}

static bool any_reboots(json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (json_get_flag(json_array_get(entries, i), "reboot_required"))
            return true;
    }
    return false;
}

static bool fix_reboots(json_t *input)
{
    return !json_get_flag(input, "prestage") && (any_reboots(json_object_get(input, "install")) ||
                                                 any_reboots(json_object_get(input, "remove")));
}

static uint64_t download_bytes(json_t *spec, json_t *facts, const char **unsized)
{
    (void)unsized;
    json_t *sizes = json_object_get(spec, CHECK_UNHASHED), *entry;
    uint64_t bytes = 0;
    size_t i;
    json_array_foreach(json_object_get(spec, "wanted"), i, entry) {
        if (shortfall(facts, entry) && !lacks_only_reboot(facts, entry))
            bytes += (uint64_t)json_get_int(sizes, json_get_text(entry, "id"), 0);
    }
    return bytes;
}

/* A change that was cut short is settled by any fix, and a reboot cannot be taken back. Nor does an
 * undo promise the same damage, since a package that goes back is installed whole. */
static json_t *restorable_facts(json_t *spec, json_t *facts)
{
    (void)spec;
    json_t *contents = json_object(), *seen;
    const char *id;
    json_object_foreach(json_object_get(facts, "patches"), id, seen) {
        const char *state = json_get_text(seen, "state");
        if (!text_equal(state, "installed") && !text_equal(state, "damaged")) {
            json_decref(contents);
            return NULL;
        }
        json_put_text(contents, id, json_get_text(seen, "content"));
    }
    return contents;
}

bool patch_lags(json_t *spec, json_t *facts, const char *id)
{
    json_t *wanted = json_list_find(json_object_get(spec, "wanted"), "id", id);
    json_t *unwanted = json_list_find(json_object_get(spec, "unwanted"), "id", id);
    return (wanted && shortfall(facts, wanted)) || (unwanted && excess(facts, unwanted));
}

bool patch_release_suits(json_t *spec, json_t *facts, const char *id)
{
    json_t *wanted = json_list_find(json_object_get(spec, "wanted"), "id", id);
    return wanted
               ? patch_suits(facts, wanted)
               : patch_is_same_line(id, json_get_text_or(json_object_get(facts, "base"), "id", ""));
}

/* A list in words that names the first few and counts the rest. */
struct id_list {
    struct buf text;
    size_t count;
};

static bool list_has_room(struct id_list *list, const char *separator)
{
    if (list->count++ >= IDS_NAMED_MAX)
        return false;
    buf_add_text(&list->text, list->count > 1 ? separator : "");
    return true;
}

static const char *list_text(struct id_list *list, const char *if_empty)
{
    if (list->count > IDS_NAMED_MAX)
        buf_printf(&list->text, " and %zu more", list->count - IDS_NAMED_MAX);
    list->count = list->count > IDS_NAMED_MAX ? IDS_NAMED_MAX : list->count;
    return list->count ? list->text.data : if_empty;
}

static void list_problems(struct id_list *problems, json_t *entries, json_t *facts,
                          difference *differs)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *problem = differs(facts, entry);
        const char *detail = json_get_text(seen_on_host(facts, entry), "detail");
        if (!problem || !list_has_room(problems, "; "))
            continue;
        buf_printf(&problems->text, "patch %s %s", json_get_text(entry, "id"), problem);
        if (detail)
            buf_printf(&problems->text, " (%.100s)", detail);
    }
}

static void list_chores(struct id_list *problems, json_t *ids, const char *problem)
{
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (list_has_room(problems, "; "))
            buf_printf(&problems->text, "patch %.64s %s", json_string_value(json_array_get(ids, i)),
                       problem);
    }
}

/* Returns a remark to follow the reason, which the caller frees. */
static char *list_all_problems(struct id_list *problems, json_t *spec, json_t *facts)
{
    const char *deployment = json_get_text(facts, "deployment");
    if (deployment && list_has_room(problems, "; "))
        buf_printf(&problems->text, "the deployment of %.64s is open", deployment);
    list_problems(problems, json_object_get(spec, "wanted"), facts, shortfall);
    list_problems(problems, json_object_get(spec, "unwanted"), facts, excess);

    json_t *cleanup = patch_cleanup(spec, facts);
    list_chores(problems, json_object_get(cleanup, "commit"),
                "is committed in Muster, but only applied there");
    list_chores(problems, json_object_get(cleanup, "delete"),
                "is deleted in Muster, but still stored there");
    const char *blocker = json_get_text(cleanup, "blocker");
    char *remark =
        blocker ? xasprintf("; it can commit nothing while it has %.64s, which is not REL", blocker)
                : xstrdup("");
    json_decref(cleanup);
    return remark;
}

static void list_id(struct id_list *list, const char *id)
{
    if (list_has_room(list, ", "))
        buf_printf(&list->text, "%.64s", id);
}

static void strike_entries(json_t *patches, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_object_del(patches, json_get_text_or(json_array_get(entries, i), "id", ""));
}

/* Those of the host's patches that the spec does not name. */
static void list_foreign(struct id_list *foreign, json_t *spec, json_t *patches)
{
    json_t *others = json_copy(patches), *value;
    strike_entries(others, json_object_get(spec, "wanted"));
    strike_entries(others, json_object_get(spec, "unwanted"));
    const char *id;
    json_object_foreach(others, id, value)
        list_id(foreign, id);
    json_decref(others);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    json_t *wanted = json_object_get(spec, "wanted");
    json_t *patches = json_object_get(facts, "patches"), *value;
    if (!json_is_object(patches) || !json_get_text(facts, "payload")) {
        verdict_garbled(verdict);
        return;
    }
    struct id_list problems = {0}, expected = {0}, seen = {0}, foreign = {0};
    char *remark = list_all_problems(&problems, spec, facts);
    size_t i;
    json_array_foreach(wanted, i, value) {
        if (patch_suits(facts, value))
            list_id(&expected, json_get_text(value, "id"));
    }
    const char *id;
    json_object_foreach(patches, id, value)
        list_id(&seen, id);
    list_foreign(&foreign, spec, patches);
    verdict_give(verdict, problems.count ? STATUS_OUT_OF_SYNC : STATUS_IN_SYNC, "%s%s%s%s",
                 list_text(&problems, expected.count ? "every applied patch is installed"
                                                     : "no patch is applied"),
                 remark, foreign.count ? "; it also has, unknown to Muster or never applied: " : "",
                 list_text(&foreign, ""));
    verdict_add_expected_seen(verdict, list_text(&expected, "no patch"),
                              list_text(&seen, "no patch"));
    free(remark);
    buf_fini(&problems.text);
    buf_fini(&expected.text);
    buf_fini(&seen.text);
    buf_fini(&foreign.text);
}

static const struct field fields[] = {{0}};

const struct check_kind patch_kind = {
    .name = "patch",
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_THROUGH_API | CHECK_FIXED_THROUGH_API,
    .built_in = PATCH_CHECK,
    .catalogue = PATCH_CATALOGUE,
    .bind = bind,
    .judge = judge,
    .fix_input = fix,
    .fix_reboots = fix_reboots,
    .download_bytes = download_bytes,
    .restorable_facts = restorable_facts,
    .prestage_input = prestage,
    .starlingx = &(const struct starlingx_traits){.finalizes = true, .updates_hosts = true},
};
