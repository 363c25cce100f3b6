/* Closes a USM deployment that someone completed and left open, as `software deploy delete` does.
 * Each round looks first, so it is safe to repeat. */
#include "starlingx/fixes/fixes.h"
#include "starlingx/services/repository.h"

static void closed(struct stx_op *op)
{
    xstrset(&op->fix->last_write, "close its deployment");
    fix_close_deployment(op);
}

/* USM would also delete a deployment that failed or was rolled back, and with it what tells why. */
static void take_deployments(struct stx_op *op)
{
    static const char *const complete[] = {"completed", "deploy-completed", NULL};
    const char *state = json_get_text(json_array_get(op->reply, 0), "state");
    if (json_is_array(op->reply) && json_array_size(op->reply) == 0)
        fix_end(op, FIX_DONE);
    else if (!state)
        stx_op_fail_for_key(op, "state");
    else if (text_find(complete, state) < 0)
        fix_fail(op,
                 "only a completed deployment can be closed, and its own is in the state "
                 "\"%.50s\"; see `software deploy show` there",
                 state);
    else if (op->fix->last_write)
        fix_fail(op, "it agreed to close its deployment, but did not; try that on the subcloud");
    else
        stx_op_send(op,
                    (struct stx_request){
                        .service = SERVICE_USM, .method = "DELETE", .path = USM_DEPLOY_PATH},
                    closed);
}

void fix_close_deployment(struct stx_op *op)
{
    stx_op_get(op, SERVICE_USM, USM_DEPLOY_PATH, take_deployments);
}
