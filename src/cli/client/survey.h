/* Asks all the configured controllers at once whether they lead. No token is sent. */
#ifndef CLI_CLIENT_SURVEY_H
#define CLI_CLIENT_SURVEY_H
#include "base/duration.h"
#include "cli/client/config.h"

/* How long the controllers have to answer, and how long the rest have once one has: a machine that
 * is off must not delay every command. A controller that is later counts as not answering. */
#define SURVEY_TIMEOUT_MS (10 * SECOND_MS)
#define SURVEY_STRAGGLER_MS (3 * SECOND_MS)

enum readiness { READINESS_NO_ANSWER, READINESS_NOT_READY, READINESS_READY };

/* Each array follows the order of the configured URLs. */
struct ready_survey {
    enum readiness readiness[CONFIG_URLS_MAX];
    struct error troubles[CONFIG_URLS_MAX]; /* Of those that are not ready. */
};

/* Ask every controller. It ends as soon as one is ready. */
void survey_take(struct ready_survey *survey, const struct config *config);

/* Whether the controller at `index` is no longer ready, and another is. */
bool survey_finds_successor(const struct config *config, size_t index);

/* The first index from `from` on with this readiness, or -1. */
int survey_find(const struct ready_survey *survey, enum readiness readiness, size_t from);

/* No controller is ready: name each one's trouble. The error is ERROR_UNAVAILABLE if any of the
 * troubles may pass. */
int survey_explain(const struct ready_survey *survey, const struct config *config,
                   struct error *err);
#endif
