/* The patch catalogue, as `sw-patch --os-region-name SystemController` asks for it. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/patch_files.h"
#include "api/patching.h"
#include "checks/patch.h"
#include "starlingx/dc_routes.h"

/* sw-patch prints the `error` of a 200, and for any other status only the status. */
bool dc_patch_refuse(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    const char *path = http_path(exchange);
    if (!text_starts_with(path, "/patch/") && !text_starts_with(path, "/v1/"))
        return false;
    struct buf body = {0};
    char *line = xasprintf("%s\n", err->text);
    answer_with(&body,
                json_pack("{ss ss so}", "info", "", "warning", "", "error", json_text(line)));
    free(line);
    bool is_refusal = status == 400 || status == 404 || status == 409;
    http_reply(exchange, is_refusal ? 200 : status, "application/json", &body);
    return true;
}

static json_t *view_info(struct buf *info)
{
    json_t *view =
        json_pack("{so ss ss}", "info", json_text(buf_text(info)), "warning", "", "error", "");
    buf_fini(info);
    return view;
}

static json_t *view_report(json_t *report)
{
    struct buf info = {0};
    json_t *notes = json_object_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        buf_printf(&info, "%s\n", json_string_value(json_array_get(notes, i)));
    return view_info(&info);
}

static json_t *view_patch(const struct patch_survey *survey, const char *id, json_t *item)
{
    static const char *const flags[] = {"reboot_required", "unremovable"};
    static const char *const texts[] = {"status", "summary", "description", "install_instructions",
                                        "warnings"};
    json_t *view = patch_view(survey, id, item);
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        json_put_text(view, flags[i], json_get_flag(item, flags[i]) ? "Y" : "N");
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        json_put_text(view, texts[i], json_get_text_or(item, texts[i], ""));
    return view;
}

/* Any word but the three states lists all. */
static bool is_shown(const json_t *query, const json_t *item)
{
    static const char *const states[] = {"available", "applied", "committed", NULL};
    const char *show = json_get_text(query, "show"), *release = json_get_text(query, "release");
    return (text_find(states, show) < 0 ||
            strcasecmp(show, json_get_text_or(item, "state", "")) == 0) &&
           (!release || text_equal(release, json_get_text(item, "sw_version")));
}

static int query(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct patch_survey survey;
    patch_survey_init(&survey, &request->core->fleet);
    json_t *catalogue = patching_catalogue(&request->core->fleet), *views = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (is_shown(request->query, item))
            json_put(views, id, view_patch(&survey, id, item));
    }
    patch_survey_fini(&survey);
    return answer_with(out, json_pack("{so}", "pd", views));
}

/* The ids of the path, which slashes join. */
static json_t *named_ids(const struct request *request)
{
    json_t *ids = json_array();
    char *copy = xstrdup(request->names[0]);
    for (char *rest = copy; rest;) {
        const char *id = strsep(&rest, "/");
        if (*id)
            json_array_append_new(ids, json_text(id));
    }
    free(copy);
    return ids;
}

/* The named items by id, or NULL if one is unknown. */
static json_t *named_items(const struct request *request, struct error *err)
{
    json_t *ids = named_ids(request), *items = json_object();
    for (size_t i = 0; items && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_t *item = patch_find(patching_catalogue(&request->core->fleet), id, err);
        if (item)
            json_object_set(items, id, item);
        else
            json_hold(&items, NULL);
    }
    json_decref(ids);
    return items;
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    json_t *items = named_items(request, err), *item;
    if (!items)
        return -1;
    struct patch_survey survey;
    patch_survey_init(&survey, &request->core->fleet);
    json_t *metadata = json_object(), *contents = json_object();
    const char *id;
    json_object_foreach(items, id, item) {
        json_put(metadata, id, view_patch(&survey, id, item));
        json_put(contents, id, json_object());
    }
    patch_survey_fini(&survey);
    json_decref(items);
    return answer_with(
        out, json_pack("{so so ss}", "metadata", metadata, "contents", contents, "error", ""));
}

static int list_dependencies(struct request *request, struct buf *out, struct error *err)
{
    json_t *items = named_items(request, err), *item;
    if (!items)
        return -1;
    json_t *catalogue = patching_catalogue(&request->core->fleet), *chain = json_object();
    json_t *ids = json_array();
    const char *id;
    json_object_foreach(items, id, item)
        patch_order(catalogue, id, chain);
    json_object_foreach(json_get_flag(request->query, "recursive") ? chain : items, id, item)
        json_array_append_new(ids, json_text(id));
    json_decref(chain);
    json_decref(items);
    return answer_with(out, json_pack("{so ss}", "patches", ids, "error", ""));
}

static void add_dependants(struct buf *info, json_t *catalogue, const char *required)
{
    size_t count = 0;
    const char *id;
    json_t *item;
    buf_printf(info, "%s is required by", required);
    json_object_foreach(catalogue, id, item) {
        json_t *requires = json_object_get(item, "requires");
        for (size_t i = 0; i < json_array_size(requires); i++) {
            if (text_equal(json_string_value(json_array_get(requires, i)), required))
                buf_printf(info, "%s %s", count++ ? "," : ":", id);
        }
    }
    buf_add_text(info, count ? "\n" : " no patch\n");
}

static int list_dependants(struct request *request, struct buf *out, struct error *err)
{
    json_t *items = named_items(request, err), *item;
    if (!items)
        return -1;
    struct buf info = {0};
    const char *id;
    json_object_foreach(items, id, item)
        add_dependants(&info, patching_catalogue(&request->core->fleet), id);
    json_decref(items);
    return answer_with(out, view_info(&info));
}

/* The verb is the second segment of the route's path. */
static int plan_change(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const char *segment = strchr(request->route->path + 1, '/') + 1;
    enum patch_verb verb = PATCH_APPLY;
    while (!text_starts_with(segment, patch_verb_names[verb]))
        verb++;
    bool all = verb == PATCH_APPLY && text_equal(request->names[0], "--all");
    struct patch_change asked = {
        .verb = verb,
        .ids = all ? NULL : named_ids(request),
        .all = all,
        .even_unremovable = json_get_flag(request->query, "removeunremovable"),
        .dry_run = text_starts_with(segment, "commit_dry_run"),
    };
    int rc = plan_patch_change(core, &asked, change, &request->report, err);
    json_decref(asked.ids);
    if (rc == 0 && asked.dry_run)
        json_put(request->report, "notes", json_pack("[s]", "These patches can be committed."));
    return rc;
}

static int answer_change(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    patch_files_release(request->api, json_object_get(request->report, "released"));
    return answer_with(out, view_report(request->report));
}

static int check_part(const char *name, size_t earlier, struct error *err)
{
    if (earlier > 0 || !text_equal(name, "file"))
        return error_invalid(err, "the form must have one part, named \"file\"");
    return 0;
}

static const struct field list_query[] = {{.name = "show"}, {.name = "release"}, {0}};
static const struct field dependency_query[] = {{.name = "recursive", .type = FIELD_FLAG}, {0}};

/* Muster runs no semantic or application checks, so it always does as these two ask. */
static const struct field change_query[] = {
    {.name = "skip-semantic", .type = FIELD_FLAG},
    {.name = "skipappcheck", .type = FIELD_FLAG},
    {.name = "removeunremovable", .type = FIELD_FLAG},
    {0},
};

/* sw-patch uses the first root, and other clients of the patch service the second. */
#define ROUTE(method, path, ...)             \
    {(method), "/patch/" path, __VA_ARGS__}, \
    {                                        \
        (method), "/v1/" path, __VA_ARGS__   \
    }
#define CHANGE(verb)                                                                        \
    ROUTE("POST", verb "/{ids...}", ROLE_ADMIN, .query = change_query, .plan = plan_change, \
          .answer = answer_change)

const struct route dc_patch_routes[] = {
    ROUTE("GET", "query", ROLE_READER, .query = list_query, .answer = query),
    ROUTE("POST", "show/{ids...}", ROLE_READER, .answer = show),
    ROUTE("GET", "what_requires/{ids...}", ROLE_READER, .answer = list_dependants),
    ROUTE("GET", "query_dependencies/{ids...}", ROLE_READER, .query = dependency_query,
          .answer = list_dependencies),
    ROUTE("POST", "upload", ROLE_ADMIN, .upload = patch_upload_start, .upload_part = check_part,
          .upload_view = view_report),
    CHANGE("apply"),
    CHANGE("remove"),
    CHANGE("commit"),
    CHANGE("commit_dry_run"),
    CHANGE("delete"),
    {0},
};
