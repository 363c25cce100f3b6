/* Closes a USM deployment that someone completed and left open, as `software deploy delete` does.
 * Each round looks first, so it is safe to repeat. */
#include "starlingx/probes/probes.h"
#include "starlingx/services/repository.h"
#include "starlingx/strategy/fix.h"

static void look(struct errand *errand);

static void closed(struct errand *errand)
{
    xstrset(&errand->fix->last_write, "close its deployment");
    look(errand);
}

/* USM would also delete one that failed or was rolled back, and with it what tells why. */
static void take_deployments(struct errand *errand)
{
    static const char *const complete[] = {"completed", "deploy-completed", NULL};
    const char *state = json_get_text(json_array_get(errand->reply, 0), "state");
    if (json_is_array(errand->reply) && json_array_size(errand->reply) == 0)
        fix_end(errand, FIX_DONE);
    else if (!state)
        errand_fail_for_key(errand, "state");
    else if (text_find(complete, state) < 0)
        fix_fail(errand,
                 "only a completed deployment can be closed, and its own is in the state "
                 "\"%.50s\"; see `software deploy show` there",
                 state);
    else if (errand->fix->last_write)
        fix_fail(errand,
                 "it agreed to close its deployment, but did not; try that on the subcloud");
    else
        errand_ask(
            errand,
            (struct question){.service = SERVICE_USM, .method = "DELETE", .path = USM_DEPLOY_PATH},
            closed);
}

static void look(struct errand *errand)
{
    errand_get(errand, SERVICE_USM, USM_DEPLOY_PATH, take_deployments);
}

static void has_no_deployments(struct errand *errand)
{
    fix_end(errand, FIX_DONE);
}

void fix_close_deployment(struct errand *errand)
{
    choose_patch_service(errand, has_no_deployments, look);
}
