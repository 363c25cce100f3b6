/* VIM's orchestration API: its routes, and the states of a strategy. */
#include <stdlib.h>

#include "starlingx/strategy/strategy.h"

void vim_ask(struct errand *errand, const char *type, struct question question, errand_step *next)
{
    char *path =
        xasprintf("/api/orchestration/%s/strategy%s", type, question.path ? question.path : "");
    question.service = SERVICE_VIM;
    question.path = path;
    errand_ask(errand, question, next);
    free(path);
}

void vim_delete(struct errand *errand, const char *type, errand_step *next)
{
    vim_ask(errand, type,
            (struct question){.method = "DELETE",
                              .body = json_pack("{sb}", "force", false),
                              .may_be_missing = true,
                              .despite_abort = errand->fix->claim == CLAIM_OURS},
            next);
}

bool vim_read_strategy(struct errand *errand, json_t **strategy)
{
    *strategy = json_object_get(errand->reply, "strategy");
    if (json_is_null(*strategy))
        *strategy = NULL;
    if (*strategy ? json_get_text(*strategy, "state") != NULL : json_is_object(errand->reply))
        return true;
    errand_fail_for_key(errand, "state");
    return false;
}

bool strategy_is_over(const char *state)
{
    static const char *const ends[] = {"applied",      "build-failed",  "build-timeout",
                                       "apply-failed", "apply-timeout", "aborted",
                                       "abort-failed", "abort-timeout", NULL};
    return text_find(ends, state) >= 0;
}
