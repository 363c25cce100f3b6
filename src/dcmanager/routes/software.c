/* The patch catalogue, as `software` asks USM for it. That client calls a patch a release. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/resources/patch_upload.h"
#include "checks/patch.h"
#include "dcmanager/routes/patch_common.h"
#include "dcmanager/routes/routes.h"

/* Each of the catalogue's states, with USM's word for it and the question that asks about it. */
static const struct {
    const char *state, *word, *question;
} states[] = {
    {"Available", "available", "is_available"}, {"Partial-Apply", "deploying", NULL},
    {"Applied", "deployed", "is_deployed"},     {"Partial-Remove", "removing", NULL},
    {"Committed", "committed", "is_committed"},
};

static const char *word_for(const char *state)
{
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        if (text_equal(states[i].state, state))
            return states[i].word;
    }
    return NULL;
}

static const char *state_asked_by(const char *question)
{
    for (size_t i = 0; question && i < ARRAY_LEN(states); i++) {
        if (text_equal(states[i].question, question))
            return states[i].state;
    }
    return NULL;
}

/* USM's ids are COMPONENT-VERSION. `delete --all` picks the releases by their component. */
static json_t *component_of(const char *id)
{
    const char *dash = strrchr(id, '-');
    bool has_version = dash && dash[1] >= '0' && dash[1] <= '9';
    return has_version ? json_stringn(id, (size_t)(dash - id)) : json_null();
}

static json_t *view_release(const struct patch_progress *progress, const char *id, json_t *item)
{
    static const char *const texts[] = {"sw_version",           "status",  "summary", "description",
                                        "install_instructions", "warnings"};
    json_t *view = json_pack("{ss so so}", "release_id", id, "state",
                             json_text(word_for(patch_effective_state(progress, id, item))),
                             "component", component_of(id));
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        json_put_text(view, texts[i], json_get_text_or(item, texts[i], ""));
    json_put_flag(view, "unremovable", json_get_flag(item, "unremovable"));
    json_put_flag(view, "reboot_required", json_get_flag(item, "reboot_required"));
    json_t *requires = json_object_get(item, "requires");
    json_put(view, "requires", requires ? json_incref(requires) : json_array());
    return view;
}

/* The client's help asks for an id, and USM takes a version. So "24.09", "24.09.1", "acme-24.09"
 * and the id itself all take in acme-24.09.1. */
static bool is_of_release(const char *id, json_t *item, const char *release)
{
    if (!release || patch_is_of_release(item, release))
        return true;
    size_t length = strlen(release);
    return text_starts_with(id, release) && (id[length] == '\0' || id[length] == '.');
}

static int list(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const char *show = json_get_text_or(request->query, "show", "all"), *id;
    bool shows_all = text_equal(show, "all") || text_equal(show, "patch");
    const struct patch_progress *progress = request->fetched;
    json_t *catalogue = progress->catalogue, *views = json_array(), *item;
    json_object_foreach(catalogue, id, item) {
        if ((shows_all || text_equal(show, word_for(patch_effective_state(progress, id, item)))) &&
            is_of_release(id, item, json_get_text(request->query, "release")))
            json_array_append_new(views, view_release(progress, id, item));
    }
    return answer_with(out, views);
}

/* The client prints one object, as a table. So with several releases, each key has its release's id
 * before it. */
static void add_rows(json_t *rows, const char *prefix, json_t *view)
{
    const char *key;
    json_t *value;
    json_object_foreach(view, key, value) {
        char *name = xasprintf("%s%s", prefix, key);
        json_object_set(rows, name, value);
        free(name);
    }
}

/* The client drops these lists, by their keys, unless it is asked for them. So several releases
 * share each list, and the prefix goes before the entries. */
static void add_contents(json_t *contents, const char *prefix, json_t *item)
{
    static const char *const keys[] = {"packages", "metapackages"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *names = json_object_get(item, keys[i]);
        if (names && !json_object_get(contents, keys[i]))
            json_put(contents, keys[i], json_array());
        for (size_t j = 0; j < json_array_size(names); j++)
            json_array_append_new(
                json_object_get(contents, keys[i]),
                json_sprintf("%s%s", prefix, json_string_value(json_array_get(names, j))));
    }
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    json_t *items = dc_patch_items(request, err), *item;
    if (!items)
        return -1;
    const struct patch_progress *progress = request->fetched;
    json_t *rows = json_object(), *contents = json_object();
    const char *id;
    json_object_foreach(items, id, item) {
        char *prefix = json_object_size(items) > 1 ? xasprintf("%s: ", id) : xstrdup("");
        json_t *view = view_release(progress, id, item);
        add_rows(rows, prefix, view);
        add_contents(contents, prefix, item);
        json_decref(view);
        free(prefix);
    }
    json_object_update_new(rows, contents);
    json_decref(items);
    return answer_with(out, rows);
}

/* A question comes after its ids: /v1/release/A/B/is_deployed. */
static int answer_question_or_show(struct request *request, struct buf *out, struct error *err)
{
    json_t *ids = dc_patch_ids(request);
    size_t last = json_array_size(ids) - 1;
    const char *state = state_asked_by(json_string_value(json_array_get(ids, last)));
    json_array_remove(ids, last);
    int rc =
        state && last > 0
            ? answer_with(out, json_boolean(patches_are_in_state(request->fetched, ids, state)))
            : show(request, out, err);
    json_decref(ids);
    return rc;
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    struct patch_change asked = {.verb = PATCH_DELETE, .ids = dc_patch_ids(request)};
    int rc = plan_patch_change(core, &asked, change, &request->report, err);
    json_decref(asked.ids);
    return rc;
}

/* Each part is named for its file's path on the client. */
static int check_part(const char *name, size_t earlier, struct error *err)
{
    (void)earlier;
    const char *extension = strrchr(name, '.');
    if (text_equal(extension, ".iso") || text_equal(extension, ".sig"))
        return error_invalid(err,
                             "%.200s belongs to an ISO, and Muster does no major upgrades; upload "
                             "only .patch files",
                             name);
    return 0;
}

static json_t *view_upload(json_t *report)
{
    json_t *files = json_object_get(report, "files"), *ids = json_object_get(report, "patches");
    json_t *view = dc_patch_report_view(report), *uploaded = json_array();
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i)), *slash = strrchr(path, '/');
        json_array_append_new(
            uploaded, json_pack("{s{sO}}", slash ? slash + 1 : path, "id", json_array_get(ids, i)));
    }
    json_put(view, "upload_info", uploaded);
    return view;
}

static void upload(struct request *request)
{
    static const struct patch_upload_form form = {check_part, view_upload};
    /* With --local, the body only lists files for the server to read. */
    const char *type = http_header(request->exchange, "Content-Type");
    if (type && strcasecmp(type, "text/plain") == 0)
        http_refuse(request->exchange, 400,
                    "Muster reads no file for a client; leave out --local, so that it is sent");
    else
        patch_upload_start(request, &form);
}

static int refuse_metapackages(struct request *request, struct buf *out, struct error *err)
{
    (void)request, (void)out;
    return error_invalid(err, "Muster keeps whole releases, not their metapackages; use `software "
                              "list`");
}

/* Muster never has a system deployment, and the client would print no reason for a refusal of this
 * request. */
static int list_system_deployments(struct request *request, struct buf *out, struct error *err)
{
    (void)request, (void)err;
    return answer_with(out, json_array());
}

/* "patch" is what `delete --all` asks for. No release of Muster's has one of the last six. */
static const char *const shown_states[] = {"available",
                                           "deploying",
                                           "deployed",
                                           "removing",
                                           "committed",
                                           "all",
                                           "patch",
                                           "unavailable",
                                           "uploading",
                                           "upload-failed",
                                           "deployed-partial",
                                           "deploy-selected",
                                           "remove-selected",
                                           NULL};

static const struct field list_query[] = {
    {.name = "show", .type = FIELD_WORD, .words = shown_states},
    {.name = "release"},
    {0},
};

static const struct field metapackage_query[] = {
    {.name = "show"},
    {.name = "all", .flags = FIELD_MAY_BE_EMPTY},
    {.name = "pre-upgrade-deploy", .flags = FIELD_MAY_BE_EMPTY},
    {0},
};

const struct route dc_software_routes[] = {
    {"GET", "/v1/release", ROLE_READER, .query = list_query, .fetch = patch_survey_fetch,
     .answer = list},
    {"POST", "/v1/release", ROLE_ADMIN, .upload = upload},
    {"GET", "/v1/release/metapackage", ROLE_READER, .query = metapackage_query,
     .answer = refuse_metapackages},
    {"GET", "/v1/release/{ids...}", ROLE_READER, .fetch = patch_survey_fetch,
     .answer = answer_question_or_show},
    {"DELETE", "/v1/release/{ids...}", ROLE_ADMIN, .plan = plan_delete,
     .answer = dc_answer_patch_change},
    {"GET", "/v1/system_deploy", ROLE_READER, .answer = list_system_deployments},
    {0},
};

static bool owns(const char *path)
{
    return text_starts_with(path, "/v1/release") || text_starts_with(path, "/v1/deploy") ||
           text_starts_with(path, "/v1/system_deploy");
}

/* A refusal is a 200 with an `error`, which the client prints and fails on. With --debug, it would
 * crash on an error status. Where one must be sent, it prints the `description`. */
static void refuse(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    json_t *message = dc_patch_message("", err->text);
    bool is_refusal =
        status == 400 || status == 403 || status == 404 || status == 409 || status == 413;
    if (!is_refusal)
        json_put_text(message, "description", err->text);
    struct buf body = {0};
    answer_with(&body, message);
    http_reply(exchange, is_refusal ? 200 : status, "application/json", &body);
}

#define NO_DEPLOYMENTS "Muster deploys nothing on the controller. "

static const struct dc_refusal refusals[] = {
    {"/v1/release", "name a release"},
    {"/v1/system_deploy",
     NO_DEPLOYMENTS "Run `muster patch apply RELEASE`, then use `dcmanager sw-deploy-strategy` "
                    "and `dcmanager kube-upgrade-strategy`"},
    {"rollback", NO_DEPLOYMENTS "To take a release off the subclouds, run `muster patch remove "
                                "RELEASE`, then `muster rollout start patching`"},
    {"/abort", NO_DEPLOYMENTS "To stop a deployment to the subclouds, run `dcmanager "
                              "sw-deploy-strategy abort`"},
    {NULL, NO_DEPLOYMENTS "Run `muster patch apply RELEASE` instead, then deploy it to the "
                          "subclouds with `dcmanager sw-deploy-strategy`"},
};

static void refuse_path(struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    if (text_starts_with(path, "/v1/deploy") && text_equal(http_method(exchange), "GET"))
        http_refuse(exchange, 400,
                    NO_DEPLOYMENTS "To see how far the subclouds are, run `dcmanager "
                                   "strategy-step list` or `muster patch query-hosts`");
    else
        http_refuse(exchange, 400, "%s", dc_refusal_for(refusals, path));
}

const struct dc_client dc_software_client = {owns, refuse, refuse_path};
