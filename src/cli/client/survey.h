/* Asks all the configured controllers at once whether they lead. No token is sent. */
#ifndef CLI_CLIENT_SURVEY_H
#define CLI_CLIENT_SURVEY_H
#include "base/duration.h"
#include "cli/client/config.h"

#define SURVEY_TIMEOUT_MS (10 * SECOND_MS)
#define SURVEY_STRAGGLER_MS (3 * SECOND_MS) /* For the rest, once one has answered. */

enum finding { FINDING_NO_ANSWER, FINDING_NOT_READY, FINDING_READY };

/* By place among the URLs. */
struct survey {
    enum finding findings[CONFIG_URLS_MAX];
    struct error troubles[CONFIG_URLS_MAX]; /* Of those that are not ready. */
};

/* Ends as soon as one is ready. */
void survey_take(struct survey *survey, const struct config *config);

/* Whether the one at `place` is no longer ready, and another is. */
bool survey_finds_successor(const struct config *config, size_t place);

/* The first place from `from` on with this finding, or -1. */
int survey_find(const struct survey *survey, enum finding finding, size_t from);

/* None is ready: name each one's trouble. It is ERROR_UNAVAILABLE if any of them may pass. */
int survey_explain(const struct survey *survey, const struct config *config, struct error *err);
#endif
