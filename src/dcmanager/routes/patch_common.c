#include "dcmanager/routes/patch_common.h"

#include <stdlib.h>
#include <string.h>

#include "api/resources/resources.h"
#include "checks/patch.h"
#include "patchstore/patch_store.h"

json_t *dc_patch_ids(const struct request *request)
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

json_t *dc_patch_items(const struct request *request, struct error *err)
{
    json_t *ids = dc_patch_ids(request), *items = NULL;
    if (json_array_size(ids) > 0)
        items = json_object();
    else
        error_invalid(err, "name at least one patch");
    for (size_t i = 0; items && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_t *item = patch_find(patching_catalogue(core_fleet(request->core)), id, err);
        if (item)
            json_object_set(items, id, item);
        else
            json_set_ref(&items, NULL);
    }
    json_decref(ids);
    return items;
}

json_t *dc_patch_message(const char *info, const char *error)
{
    return json_pack("{so ss so}", "info", json_text(info), "warning", "", "error",
                     json_text(error));
}

json_t *dc_patch_report_view(json_t *report)
{
    struct buf info = {0};
    json_t *notes = json_object_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        buf_printf(&info, "%s\n", json_string_value(json_array_get(notes, i)));
    json_t *view = dc_patch_message(buf_text(&info), "");
    buf_fini(&info);
    return view;
}

int dc_answer_patch_change(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    patch_store_take_released(request->api->resources->patch_store, request->report);
    return answer_with(out, dc_patch_report_view(request->report));
}
