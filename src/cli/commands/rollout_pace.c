#include "cli/commands/rollout_pace.h"

#include <stdio.h>

static int64_t count(const json_t *rollout, const char *state)
{
    return json_get_int(json_object_get(rollout, "counts"), state, 0);
}

bool pace_observe(struct pace *pace, const json_t *rollout, int64_t now_ms)
{
    struct milestone now = {count(rollout, "soaking") + count(rollout, "complete") +
                                count(rollout, "failed") + count(rollout, "undone"),
                            now_ms};
    if (pace->last.at_ms && now.worked == pace->last.worked)
        return false;
    /* The first step waits for no delay, so it would flatter the pace. The first of a later wave
     * has waited out a soak, which is counted apart. */
    int64_t wave = json_get_int(rollout, "wave", 1);
    bool follows_soak = wave != pace->wave && json_get_duration_ms(rollout, "soak", 0) > 0;
    if (pace->last.worked == 0 || now.worked < pace->last.worked || follows_soak)
        pace->first = now;
    else
        pace->each_ms =
            max_ms(1, (now.at_ms - pace->first.at_ms) / (now.worked - pace->first.worked));
    pace->last = now;
    pace->wave = wave;
    return true;
}

/* The waves after the present one. Each has at least one of the hosts that are pending. */
static int64_t waves_to_come(const json_t *rollout)
{
    int64_t listed = (int64_t)json_array_size(json_object_get(rollout, "waves"));
    int64_t waves = 1 + (json_get_int(rollout, "canary", 0) > 0 ? 1 : listed);
    int64_t later = waves - json_get_int(rollout, "wave", 1), pending = count(rollout, "pending");
    return later < 0 ? 0 : later < pending ? later : pending;
}

/* Each wave ends with the soak of its last host, which may have begun. */
static int64_t soaks_left_ms(const json_t *rollout)
{
    int64_t soak_ms = json_get_duration_ms(rollout, "soak", 0), later = waves_to_come(rollout);
    bool has_begun = count(rollout, "running") == 0 && count(rollout, "soaking") > 0 &&
                     (later > 0 || count(rollout, "pending") == 0);
    return later * soak_ms + (has_begun ? json_get_duration_ms(rollout, "soak_left", 0) : soak_ms);
}

/* Skipped and deferred targets cost nothing, so they do not count. */
struct phrase pace_estimate(const struct pace *pace, const json_t *rollout, int64_t now_ms)
{
    struct phrase phrase = {""};
    int64_t soaks_ms = soaks_left_ms(rollout);
    if (pace->each_ms == 0 && soaks_ms == 0)
        return phrase;
    int64_t unworked = count(rollout, "pending") + count(rollout, "running");
    int64_t work_ms = unworked * pace->each_ms - min_ms(now_ms - pace->last.at_ms, pace->each_ms);
    int64_t seconds = max_ms(1, (max_ms(work_ms, 0) + soaks_ms + SECOND_MS / 2) / SECOND_MS);
    snprintf(phrase.text, sizeof(phrase.text), "; about %.32s%s left",
             duration_rough(seconds * SECOND_MS).text, pace->each_ms == 0 ? " of soaks" : "");
    return phrase;
}
