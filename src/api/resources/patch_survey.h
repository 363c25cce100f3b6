/* Works out the patches' progress over the whole fleet in slices, for the routes that show it. */
#ifndef API_RESOURCES_PATCH_SURVEY_H
#define API_RESOURCES_PATCH_SURVEY_H
#include "api/frame/route.h"
#include "patching/patch_progress.h"

/* The fetch step of such a route. It leaves a struct patch_progress as request->fetched. */
route_fetch patch_survey_fetch;
#endif
