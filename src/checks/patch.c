/* The kind `patch`; its facts are described in patch.h. A bound spec has
 *   wanted     [{id, sha256, content, payload, sw_version, reboot_required}], requirements first
 *   unwanted   [{id, payload, reboot_required}], requirements last
 * and so has the input of its fix, as `install` and `remove`, beside `files`. */
#include "checks/patch.h"

#include <string.h>

#include "checks/kinds.h"

#define IDS_NAMED_MAX 5

static json_t *excerpt(const char *id, json_t *item, bool wanted)
{
    static const char *const keys[] = {"payload", "reboot_required", "sha256", "content",
                                       "sw_version"};
    json_t *entry = json_pack("{ss}", "id", id);
    for (size_t i = 0; i < (wanted ? ARRAY_LEN(keys) : 2); i++)
        json_object_set(entry, keys[i], json_object_get(item, keys[i]));
    return entry;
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
    json_t *wanted = json_array(), *unwanted = json_array();
    json_object_foreach(all, id, item) {
        if (json_object_get(needed, id))
            json_array_append_new(wanted, excerpt(id, item, true));
        else
            json_array_insert_new(unwanted, 0, excerpt(id, item, false));
    }
    json_decref(needed);
    json_decref(all);
    json_put(spec, "wanted", wanted);
    json_put(spec, "unwanted", unwanted);
    json_object_del(spec, "catalogue");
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

static bool suits(json_t *facts, json_t *entry)
{
    if (!text_equal(json_get_text(entry, "payload"), json_get_text(facts, "payload")))
        return false;
    json_t *releases = json_object_get(facts, "releases");
    for (size_t i = 0; i < json_array_size(releases); i++) {
        if (is_for_release(entry, json_string_value(json_array_get(releases, i))))
            return true;
    }
    return !releases || seen_on_host(facts, entry);
}

/* What is wrong with a wanted patch, to follow its id; NULL if nothing is. */
static const char *shortfall(json_t *facts, json_t *entry)
{
    json_t *seen = seen_on_host(facts, entry);
    const char *state = json_get_text(seen, "state"), *content = json_get_text(seen, "content");
    if (!suits(facts, entry))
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
    json_t *seen = suits(facts, entry) ? seen_on_host(facts, entry) : NULL;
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

static json_t *find_entry(json_t *entries, const char *id)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (text_equal(json_get_text(json_array_get(entries, i), "id"), id))
            return json_array_get(entries, i);
    }
    return NULL;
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

bool patch_lags(json_t *spec, json_t *facts, const char *id)
{
    json_t *wanted = find_entry(json_object_get(spec, "wanted"), id);
    json_t *unwanted = find_entry(json_object_get(spec, "unwanted"), id);
    return (wanted && shortfall(facts, wanted)) || (unwanted && excess(facts, unwanted));
}

/* A list in words that names the first few and counts the rest. */
struct listing {
    struct buf text;
    size_t count;
};

static bool list_has_room(struct listing *list, const char *separator)
{
    if (list->count++ >= IDS_NAMED_MAX)
        return false;
    buf_add_text(&list->text, list->count > 1 ? separator : "");
    return true;
}

static const char *list_text(struct listing *list, const char *if_empty)
{
    if (list->count > IDS_NAMED_MAX)
        buf_printf(&list->text, " and %zu more", list->count - IDS_NAMED_MAX);
    list->count = list->count > IDS_NAMED_MAX ? IDS_NAMED_MAX : list->count;
    return list->count ? list->text.data : if_empty;
}

static void list_problems(struct listing *problems, json_t *entries, json_t *facts,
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

static void list_id(struct listing *list, const char *id)
{
    if (list_has_room(list, ", "))
        buf_printf(&list->text, "%.64s", id);
}

static void judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict)
{
    (void)wall_ms;
    json_t *wanted = json_object_get(spec, "wanted"), *unwanted = json_object_get(spec, "unwanted");
    json_t *patches = json_object_get(facts, "patches"), *value;
    if (!json_is_object(patches) || !json_get_text(facts, "payload")) {
        verdict_garbled(verdict);
        return;
    }
    struct listing problems = {0}, expected = {0}, seen = {0}, foreign = {0};
    list_problems(&problems, wanted, facts, shortfall);
    list_problems(&problems, unwanted, facts, excess);
    size_t i;
    json_array_foreach(wanted, i, value) {
        if (suits(facts, value))
            list_id(&expected, json_get_text(value, "id"));
    }
    const char *id;
    json_object_foreach(patches, id, value) {
        list_id(&seen, id);
        if (!find_entry(wanted, id) && !find_entry(unwanted, id))
            list_id(&foreign, id);
    }
    verdict_give(verdict, problems.count ? STATUS_OUT_OF_SYNC : STATUS_IN_SYNC, "%s%s%s",
                 list_text(&problems, expected.count ? "every applied patch is installed"
                                                     : "no patch is applied"),
                 foreign.count ? "; it also has, unknown to Muster or never applied: " : "",
                 list_text(&foreign, ""));
    verdict_compare(verdict, list_text(&expected, "no patch"), list_text(&seen, "no patch"));
    buf_fini(&problems.text);
    buf_fini(&expected.text);
    buf_fini(&seen.text);
    buf_fini(&foreign.text);
}

static const struct field fields[] = {{0}};

const struct check_kind patch_kind = {
    .name = "patch",
    .fields = fields,
    .places = CHECK_ON_AGENT | CHECK_THROUGH_SITE | CHECK_FIXED_THROUGH_SITE,
    .built_in = PATCH_CHECK,
    .catalogue = PATCH_CATALOGUE,
    .bind = bind,
    .judge = judge,
    .fix = fix,
    .prestage = prestage,
    .finalizes = true,
    .site_options = CHECK_UPDATES_HOSTS,
};
