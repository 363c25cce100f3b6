#include "patching/change.h"

#include "checks/patch.h"
#include "core/fleet.h"
#include "patching/patch_progress.h"

/* An event is one line, so it names this many patches and counts the rest. */
#define EVENT_IDS_MAX 20

const char *const patch_verb_names[] = {"upload", "apply", "remove", "commit", "delete", NULL};

/* Only commit and delete ask about hosts, so the progress is worked out on first use. */
struct lazy_progress {
    const struct fleet *fleet;
    struct patch_progress progress;
};

static bool is_partial(void *context, const char *id)
{
    struct lazy_progress *lazy = context;
    if (!lazy->progress.lagging) {
        patch_progress_init(&lazy->progress, patching_catalogue(lazy->fleet));
        patch_progress_count_all(&lazy->progress, lazy->fleet);
    }
    return json_object_get(lazy->progress.lagging, id) != NULL;
}

static json_t *uploaded_ids(json_t *items)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(items); i++)
        json_array_append(ids, json_object_get(json_array_get(items, i), "id"));
    return ids;
}

static json_t *ids_of(json_t *catalogue, const struct patch_change *asked)
{
    if (asked->verb == PATCH_UPLOAD)
        return uploaded_ids(asked->items);
    if (!asked->all)
        return asked->ids ? json_incref(asked->ids) : json_array();
    const char *state = asked->verb == PATCH_APPLY ? "Available" : "Applied", *id;
    json_t *ids = json_array(), *item;
    json_object_foreach(catalogue, id, item) {
        if (text_equal(json_get_text(item, "state"), state) &&
            (!asked->release || patch_is_of_release(item, asked->release)))
            json_array_append_new(ids, json_text(id));
    }
    return ids;
}

static int upload(struct patch_edit *edit, json_t *items, struct error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(items); i++) {
        json_t *checked = json_array_get(items, i), *item = json_copy(checked);
        json_object_del(item, "id");
        rc = patch_upload(edit, json_get_text(checked, "id"), item, err);
        json_decref(item);
    }
    return rc;
}

static int apply(struct patch_edit *edit, const struct fleet *fleet, json_t *ids,
                 const char *select, struct error *err)
{
    struct selector *selector;
    if (selector_parse(select, &selector, err) < 0)
        return -1;
    int rc = patch_apply(edit, ids, select, err);
    /* A new selector also takes a patch off the hosts that it leaves out. */
    if (rc == 0 && selector && !fleet_selects_any(fleet, selector))
        rc = error_as(err, ERROR_NOT_FOUND,
                      "the selector \"%.200s\" matches no subcloud or host; try it with `muster "
                      "host list --select`",
                      select);
    selector_free(selector);
    return rc;
}

/* A fix sent before the patch was removed may yet install it, and so may the undo of a step that
 * is soaking. Once deleted, it would stay there. */
static int check_no_install_runs(const struct core *core, struct error *err)
{
    INDEX_FOREACH(const struct rollout, rollout, core_live_rollouts(core)) {
        size_t under_way = rollout->counts[STEP_RUNNING] + rollout->counts[STEP_SOAKING];
        for (size_t i = 0; under_way > 0 && i < rollout->task_count; i++) {
            if (text_equal(rollout->tasks[i].check, PATCH_CHECK))
                return error_as(err, ERROR_CONFLICT,
                                "a rollout is patching hosts just now; delete patches when it has "
                                "ended or paused (see `muster rollout list`)");
        }
    }
    return 0;
}

static int edit_as_asked(struct patch_edit *edit, const struct core *core, json_t *ids,
                         const struct patch_change *asked, struct error *err)
{
    struct lazy_progress lazy = {.fleet = core_fleet(core)};
    int rc = -1;
    switch (asked->verb) {
    case PATCH_UPLOAD:
        rc = upload(edit, asked->items, err);
        break;
    case PATCH_APPLY:
        if (asked->all)
            patch_skip_unusable(edit, ids);
        rc = apply(edit, core_fleet(core), ids, asked->select, err);
        break;
    case PATCH_REMOVE:
        rc = patch_remove(edit, ids, asked->even_unremovable, err);
        break;
    case PATCH_COMMIT:
        rc = patch_commit(edit, ids, is_partial, &lazy, err);
        break;
    case PATCH_DELETE:
        rc = patch_delete(edit, ids, is_partial, &lazy, err);
        if (rc == 0 && lazy.progress.lagging) /* Hosts were asked: one was once applied. */
            rc = check_no_install_runs(core, err);
        break;
    }
    patch_progress_fini(&lazy.progress);
    return rc;
}

/* The items of `after` that are not those of `before`, then the ones that it has lost. */
static json_t *changed_items(json_t *before, json_t *after)
{
    json_t *changed = json_object(), *item;
    const char *id;
    json_object_foreach(after, id, item) {
        if (item != json_object_get(before, id))
            json_object_set(changed, id, item);
    }
    json_object_foreach(before, id, item) {
        if (!json_object_get(after, id))
            json_object_set(changed, id, item);
    }
    return changed;
}

static void describe(struct change *change, const struct patch_change *asked, json_t *changed)
{
    static const char *const done[] = {[PATCH_UPLOAD] = "uploaded",
                                       [PATCH_APPLY] = "applied",
                                       [PATCH_REMOVE] = "removed",
                                       [PATCH_COMMIT] = "committed",
                                       [PATCH_DELETE] = "deleted"};
    struct buf type = {0}, text = {0};
    size_t count = 0;
    const char *id;
    json_t *item;
    json_object_foreach(changed, id, item) {
        if (count++ < EVENT_IDS_MAX)
            buf_printf(&text, "%s%s", count > 1 ? ", " : "", id);
    }
    if (count > EVENT_IDS_MAX)
        buf_printf(&text, " and %zu more", count - EVENT_IDS_MAX);
    if (asked->select)
        buf_printf(&text, " for %.200s", asked->select);
    buf_printf(&type, "patch-%s", done[asked->verb]);
    change_describe(change, buf_text(&type), CONTROLLER_ENTITY, "%s the patch%s %s",
                    done[asked->verb], count > 1 ? "es" : "", buf_text(&text));
    buf_fini(&type);
    buf_fini(&text);
}

static void record(struct change *change, const struct patch_change *asked, json_t *before,
                   json_t *after)
{
    json_t *changed = changed_items(before, after), *item;
    const char *id;
    json_object_foreach(changed, id, item) {
        if (asked->verb == PATCH_APPLY || asked->verb == PATCH_REMOVE)
            json_put_int(item, "changed_wall_ms", change->now.wall_ms);
    }
    describe(change, asked, changed);
    json_decref(changed);
    batch_put(&change->batch, json_incref(after), CATALOGUE_KEY, PATCH_CATALOGUE);
}

static void record_deletions(struct change *change, const struct fleet *fleet, json_t *after)
{
    json_t *deleted = catalogue_find_deleted(&fleet->catalogues, PATCH_CATALOGUE);
    json_t *next =
        catalogue_note_deletions(deleted, patching_catalogue(fleet), after, change->now.wall_ms);
    if (deleted ? json_equal(next, deleted) : json_object_size(next) == 0)
        json_decref(next);
    else
        batch_put(&change->batch, next, CATALOGUE_KEY CATALOGUE_DELETED_SUFFIX, PATCH_CATALOGUE);
}

static json_t *hashes_of(json_t *catalogue, json_t *ids)
{
    json_t *hashes = json_array();
    for (size_t i = 0; i < json_array_size(ids); i++) {
        json_t *item = json_object_get(catalogue, json_string_value(json_array_get(ids, i)));
        json_array_append(hashes, json_object_get(item, "sha256"));
    }
    return hashes;
}

int plan_patch_change(const struct core *core, const struct patch_change *asked,
                      struct change *change, json_t **report, struct error *err)
{
    if (asked->release && !asked->all)
        return error_invalid(err, "a release only narrows a request for all patches");
    if (asked->all && json_array_size(asked->ids) > 0)
        return error_invalid(err, "name patches or ask for all of them, not both");
    json_t *before = patching_catalogue(core_fleet(core)), *ids = ids_of(before, asked);
    struct patch_edit edit;
    patch_edit_init(&edit, before);
    int rc = 0;
    if (asked->all && json_array_size(ids) == 0)
        json_array_append_new(edit.notes,
                              json_sprintf("there is no patch to %s",
                                           asked->verb == PATCH_APPLY ? "apply" : "commit"));
    else
        rc = edit_as_asked(&edit, core, ids, asked, err);
    if (rc == 0 && edit.changed && !asked->dry_run) {
        record(change, asked, before, edit.catalogue);
        record_deletions(change, core_fleet(core), edit.catalogue);
    }
    if (rc == 0)
        *report = json_pack("{sO sO sb so*}", "patches", ids, "notes", edit.notes, "changed",
                            edit.changed, "released",
                            asked->verb == PATCH_DELETE ? hashes_of(before, ids) : NULL);
    patch_edit_fini(&edit);
    json_decref(ids);
    return rc;
}
