/* What the routes for sw-patch (sw_patch.c) and for software (software.c) share. Both clients
 * name patches by joining their ids with slashes, and read {"info", "warning", "error"}. */
#ifndef DCMANAGER_ROUTES_PATCH_COMMON_H
#define DCMANAGER_ROUTES_PATCH_COMMON_H
#include "api/frame/request.h"
#include "api/resources/patch_survey.h"
#include "patching/change.h"
#include "patching/patch_progress.h"

json_t *dc_patch_ids(const struct request *request); /* The ids in the path, as a new array. */

/* The items of those ids as a new object, or NULL if one is unknown. */
json_t *dc_patch_items(const struct request *request, struct error *err);

json_t *dc_patch_message(const char *info, const char *error);
json_t *dc_patch_report_view(json_t *report); /* The report's notes, as a message. */

/* The answer step after plan_patch_change(). */
route_answer dc_answer_patch_change;
#endif
