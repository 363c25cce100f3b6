#include "cli/client/leader.h"

#include "sys/clock.h"

/* How often a request under way asks who leads. Most requests end before the first look. */
#define SUCCESSOR_LOOK_MS (2 * SECOND_MS)

static bool has_choice(const struct leader_choice *choice)
{
    return choice->config->url_count > 1;
}

int leader_choose(struct leader_choice *choice, const struct config *config, struct error *err)
{
    *choice = (struct leader_choice){.config = config};
    if (!has_choice(choice))
        return 0;
    struct ready_survey *survey = &choice->survey;
    survey_take(survey, config);
    int index = survey_find(survey, READINESS_READY, 0);
    if (index < 0)
        index = survey_find(survey, READINESS_NOT_READY, 0);
    if (index < 0)
        return survey_explain(survey, config, err);
    choice->index = (size_t)index;
    return 0;
}

void leader_begin_watch(struct leader_choice *choice)
{
    choice->look_ms = has_choice(choice) ? clock_mono_ms() + SUCCESSOR_LOOK_MS : NEVER;
}

bool leader_is_replaced(struct leader_choice *choice)
{
    if (clock_mono_ms() < choice->look_ms)
        return false;
    bool replaced = survey_finds_successor(choice->config, choice->index);
    choice->look_ms = clock_mono_ms() + SUCCESSOR_LOOK_MS;
    return replaced;
}

/* Only a read is repeated, and only while no controller is ready: a controller that has lost its
 * database still shows alarms. */
bool leader_turn_to_another(struct leader_choice *choice, bool answered, bool changes,
                            struct error *err)
{
    struct ready_survey *survey = &choice->survey;
    if (!has_choice(choice) || err->kind != ERROR_UNAVAILABLE)
        return false;
    choice->is_stale = true;
    if (survey->readiness[choice->index] == READINESS_READY || !answered)
        return false;
    int next = changes ? -1 : survey_find(survey, READINESS_NOT_READY, choice->index + 1);
    if (next >= 0) {
        choice->index = (size_t)next;
        return true;
    }
    survey->troubles[choice->index] = *err;
    survey_explain(survey, choice->config, err);
    return false;
}
