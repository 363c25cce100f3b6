/* The patch catalogue, as `sw-patch --os-region-name SystemController` asks for it. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/resources/patch_upload.h"
#include "checks/patch.h"
#include "dcmanager/routes/patch_common.h"
#include "dcmanager/routes/routes.h"

/* sw-patch uses the first root, and other clients of the patch service the second. */
#define OWN_ROOT "/patch/"
#define SHARED_ROOT "/v1/"

/* The part of the path that follows the root. */
static const char *command_of(const char *path)
{
    return strchr(path + 1, '/') + 1;
}

static json_t *view_patch(const struct patch_progress *progress, const char *id, json_t *item)
{
    static const char *const flags[] = {"reboot_required", "unremovable"};
    static const char *const texts[] = {"status", "summary", "description", "install_instructions",
                                        "warnings"};
    json_t *view = patch_view(progress, id, item);
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        json_put_text(view, flags[i], json_get_flag(item, flags[i]) ? "Y" : "N");
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        json_put_text(view, texts[i], json_get_text_or(item, texts[i], ""));
    return view;
}

/* Any word but the three states lists all. */
static bool is_shown(const json_t *query, json_t *item)
{
    static const char *const states[] = {"available", "applied", "committed", NULL};
    const char *show = json_get_text(query, "show"), *release = json_get_text(query, "release");
    return (text_find(states, show) < 0 ||
            strcasecmp(show, json_get_text_or(item, "state", "")) == 0) &&
           (!release || patch_is_of_release(item, release));
}

static int query(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct patch_progress *progress = request->fetched;
    json_t *catalogue = progress->catalogue, *views = json_object(), *item;
    const char *id;
    json_object_foreach(catalogue, id, item) {
        if (is_shown(request->query, item))
            json_put(views, id, view_patch(progress, id, item));
    }
    return answer_with(out, json_pack("{so}", "pd", views));
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    json_t *items = dc_patch_items(request, err), *item;
    if (!items)
        return -1;
    const struct patch_progress *progress = request->fetched;
    json_t *metadata = json_object(), *contents = json_object();
    const char *id;
    json_object_foreach(items, id, item) {
        json_put(metadata, id, view_patch(progress, id, item));
        json_put(contents, id, json_object());
    }
    json_decref(items);
    return answer_with(
        out, json_pack("{so so ss}", "metadata", metadata, "contents", contents, "error", ""));
}

static int list_dependencies(struct request *request, struct buf *out, struct error *err)
{
    json_t *items = dc_patch_items(request, err), *item;
    if (!items)
        return -1;
    json_t *catalogue = patching_catalogue(core_fleet(request->core)), *chain = json_object();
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
    json_t *items = dc_patch_items(request, err), *item;
    if (!items)
        return -1;
    struct buf info = {0};
    const char *id;
    json_object_foreach(items, id, item)
        add_dependants(&info, patching_catalogue(core_fleet(request->core)), id);
    json_decref(items);
    json_t *message = dc_patch_message(buf_text(&info), "");
    buf_fini(&info);
    return answer_with(out, message);
}

static int answer_question(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    bool asks_applied = text_starts_with(command_of(request->route->path), "is_applied");
    json_t *ids = dc_patch_ids(request);
    bool all = patches_are_in_state(request->fetched, ids, asks_applied ? "Applied" : "Available");
    json_decref(ids);
    return answer_with(out, json_boolean(all));
}

static int plan_change(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const char *segment = command_of(request->route->path);
    enum patch_verb verb = PATCH_APPLY;
    while (!text_starts_with(segment, patch_verb_names[verb]))
        verb++;
    bool all = verb == PATCH_APPLY && text_equal(request->names[0], "--all");
    struct patch_change asked = {
        .verb = verb,
        .ids = all ? NULL : dc_patch_ids(request),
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

static int check_part(const char *name, size_t earlier, struct error *err)
{
    if (earlier > 0 || !text_equal(name, "file"))
        return error_invalid(err, "the form must have one part, named \"file\"");
    return 0;
}

static void upload(struct request *request)
{
    static const struct patch_upload_form form = {check_part, dc_patch_report_view};
    patch_upload_start(request, &form);
}

static const struct field list_query[] = {{.name = "show"}, {.name = "release"}, {0}};
static const struct field dependency_query[] = {{.name = "recursive", .type = FIELD_FLAG}, {0}};

/* Muster runs no semantic or application checks, so it always does as the two "skip" flags ask. */
static const struct field change_query[] = {
    {.name = "skip-semantic", .type = FIELD_FLAG},
    {.name = "skipappcheck", .type = FIELD_FLAG},
    {.name = "removeunremovable", .type = FIELD_FLAG},
    {0},
};

#define ROUTE(method, path, ...)                \
    {(method), OWN_ROOT path, __VA_ARGS__},     \
    {                                           \
        (method), SHARED_ROOT path, __VA_ARGS__ \
    }
#define CHANGE(verb)                                                                        \
    ROUTE("POST", verb "/{ids...}", ROLE_ADMIN, .query = change_query, .plan = plan_change, \
          .answer = dc_answer_patch_change)

const struct route dc_patch_routes[] = {
    ROUTE("GET", "query", ROLE_READER, .query = list_query, .fetch = patch_survey_fetch,
          .answer = query),
    ROUTE("POST", "show/{ids...}", ROLE_READER, .fetch = patch_survey_fetch, .answer = show),
    ROUTE("GET", "what_requires/{ids...}", ROLE_READER, .answer = list_dependants),
    ROUTE("GET", "query_dependencies/{ids...}", ROLE_READER, .query = dependency_query,
          .answer = list_dependencies),
    ROUTE("POST", "is_applied/{ids...}", ROLE_READER, .fetch = patch_survey_fetch,
          .answer = answer_question),
    ROUTE("POST", "is_available/{ids...}", ROLE_READER, .fetch = patch_survey_fetch,
          .answer = answer_question),
    ROUTE("POST", "upload", ROLE_ADMIN, .upload = upload),
    CHANGE("apply"),
    CHANGE("remove"),
    CHANGE("commit"),
    CHANGE("commit_dry_run"),
    CHANGE("delete"),
    {0},
};

static bool owns(const char *path)
{
    return text_starts_with(path, OWN_ROOT) || text_starts_with(path, SHARED_ROOT);
}

/* For these commands, sw-patch takes the body of any 200 for the answer. */
static bool reads_no_error(const char *command)
{
    return text_starts_with(command, "is_") ||
           text_starts_with(command, "report_app_dependencies") ||
           text_starts_with(command, "query_app_dependencies");
}

/* sw-patch prints the `error` of a 200, and nothing of any other reply. So a refusal is a 200 if
 * the command reads `error`, and its user can do something about it. */
static bool is_sent_as_200(const char *path, unsigned status)
{
    if (reads_no_error(command_of(path)))
        return false;
    bool is_own = text_starts_with(path, OWN_ROOT);
    return status == 400 || status == 404 || status == 409 || (is_own && status == 403) ||
           (text_equal(path, OWN_ROOT "upload") && (status == 413 || status == 503));
}

static void refuse(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    if (is_sent_as_200(http_path(exchange), status))
        status = 200;
    /* With --debug, sw-patch crashes on an error status whose body lacks these words. */
    char *line = xasprintf("%s%s\n", status == 200 ? "" : "Error message: ", err->text);
    struct buf body = {0};
    answer_with(&body, dc_patch_message("", line));
    free(line);
    http_reply(exchange, status, "application/json", &body);
}

static const struct dc_refusal refusals[] = {
    {"app_dependencies", "Muster keeps no record of the patches that applications need"},
    {"upload_dir", "Muster reads no folder for a client. Use `sw-patch upload FILE...`"},
    {"init_release", "a release needs no setting up in Muster. Just upload its patches"},
    {"del_release", "Muster keeps nothing of a release but its patches. Use `muster patch delete`"},
    {"host", "hosts are patched by `dcmanager patch-strategy`, and listed by `muster patch "
             "query-hosts`"},
    {NULL, "Muster does not serve this; its manual, patch-clients.md, lists what it does"},
};

static void refuse_path(struct http_exchange *exchange)
{
    http_refuse(exchange, 404, "%s", dc_refusal_for(refusals, http_path(exchange)));
}

const struct dc_client dc_sw_patch_client = {owns, refuse, refuse_path};
