#include "api/resources/patch_survey.h"

#include <stdlib.h>

#include "api/frame/walk.h"

static void free_progress(void *progress)
{
    patch_progress_fini(progress);
    free(progress);
}

static enum walk_next count_target(void *progress, const void *subcloud, const void *host)
{
    patch_progress_count(progress, subcloud, host);
    return WALK_ON;
}

int patch_survey_fetch(struct request *request, struct error *err)
{
    (void)err;
    json_t *catalogue = patching_catalogue(core_fleet(request->core));
    struct patch_progress *progress = request->fetched;
    if (!progress) {
        progress = NEW(struct patch_progress);
        request_keep_fetched(request, progress, free_progress);
        patch_progress_init(progress, catalogue);
    } else if (progress->catalogue != catalogue) {
        /* Or else a patch that has just been applied would seem to be on the hosts so far. */
        patch_progress_fini(progress);
        patch_progress_init(progress, catalogue);
        walk_seek(request, NULL, NULL);
    }
    bool is_whole = walk_advance(request, walk_of_targets(request, count_target, progress));
    return is_whole ? 0 : ANSWER_UNFINISHED;
}
