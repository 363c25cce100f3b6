#include "starlingx/strategy/vim.h"

#include <stdlib.h>

void vim_send(struct stx_op *op, const char *type, struct stx_request request, stx_step *next)
{
    char *path =
        xasprintf("/api/orchestration/%s/strategy%s", type, request.path ? request.path : "");
    request.service = SERVICE_VIM;
    request.path = path;
    stx_op_send(op, request, next);
    free(path);
}

void vim_delete(struct stx_op *op, const char *type, stx_step *next)
{
    vim_send(op, type,
             (struct stx_request){.method = "DELETE",
                                  .body = json_pack("{sb}", "force", false),
                                  .may_be_missing = true,
                                  .despite_abort = op->fix->claim == CLAIM_OURS},
             next);
}

bool vim_read_strategy(struct stx_op *op, json_t **strategy)
{
    *strategy = json_object_get(op->reply, "strategy");
    if (json_is_null(*strategy))
        *strategy = NULL;
    if (*strategy ? json_get_text(*strategy, "state") != NULL : json_is_object(op->reply))
        return true;
    stx_op_fail_for_key(op, "state");
    return false;
}

bool strategy_is_over(const char *state)
{
    static const char *const ends[] = {"applied",      "build-failed",  "build-timeout",
                                       "apply-failed", "apply-timeout", "aborted",
                                       "abort-failed", "abort-timeout", NULL};
    return text_find(ends, state) >= 0;
}
