/* The `upload` step that every route for uploading patches uses. It receives the files, hands them
 * to a patch import (patchstore/patch_import.h) and replies with that one's report. */
#ifndef API_RESOURCES_PATCH_UPLOAD_H
#define API_RESOURCES_PATCH_UPLOAD_H
#include "api/frame/request.h"

/* For a client that sends a form with a file in each part. */
struct patch_upload_form {
    /* May refuse a part, by its name or by the number of parts before it. */
    int (*check_part)(const char *name, size_t earlier, struct error *err);

    /* The reply, as a new value. The report also has "files": the names of the parts, in the order
     * of "patches". */
    json_t *(*view)(json_t *report);
};

/* With no `form`, the body is one patch file and the reply is the report. `form` must be static. */
void patch_upload_start(struct request *request, const struct patch_upload_form *form);
#endif
