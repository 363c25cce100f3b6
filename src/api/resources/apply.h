/* The steps that plan a fleet file and report on it, which `apply` and `revert` share. They take
 * the file from request->prepared, and `dry_run`, `prune` and `message` from the query. */
#ifndef API_RESOURCES_APPLY_H
#define API_RESOURCES_APPLY_H
#include "api/frame/request.h"
#include "core/plan.h"

#define DRY_RUN_PARAMETER                     \
    {                                         \
        .name = "dry_run", .type = FIELD_FLAG \
    }
#define MESSAGE_PARAMETER                                                  \
    {                                                                      \
        .name = "message", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY \
    }

/* For the prepare step, on the pool: have the request keep the file, and unless it is the dry run
 * of an apply, claim the stored files that it names. */
int apply_prepare(struct request *request, struct fleet_file *file, struct error *err);

route_plan apply_plan;
route_answer apply_answer; /* The report; that of a dry run has diffs. */
#endif
