/* The files of the patch catalogue: how they get into the file store, and out of it.
 *
 * They are checked, stored and removed by config.patch_pool, whose one thread keeps that order and
 * leaves the other pools to the rest of the API. */
#ifndef API_RESOURCES_PATCH_UPLOAD_H
#define API_RESOURCES_PATCH_UPLOAD_H
#include "api/frame/request.h"

#define PATCH_UPLOADS_MAX 4

/* A route's `upload` step. The files stay drafts until all are checked and fit the catalogue. For a
 * form, the report also has "files": the names of its parts, in the order of "patches". */
void patch_upload_start(struct request *request);

/* Remove the files with these hashes (an array) soon, but for those that something still names. */
void patch_files_release(struct api *api, json_t *hashes);
#endif
