#include "dcmanager/strategy/progress.h"

#include "dcmanager/common/format.h"
#include "dcmanager/strategy/types.h"

/* A subcloud's state is the last of these that one of its hosts is in. */
enum phase { PHASE_COMPLETE, PHASE_ABORTED, PHASE_WAITING, PHASE_FAILED, PHASE_WORKING };
enum dc_stage { DC_STAGE_CREATED = 1, DC_STAGE_STARTED, DC_STAGE_PROCESSED };

struct lane_summary {
    enum phase phase;
    const struct step *first_in_phase;
    int64_t started_wall_ms, finished_wall_ms;
};

static enum phase phase_of(const struct step *step)
{
    switch (step->state) {
    case STEP_PENDING:
    case STEP_DEFERRED:
        return PHASE_WAITING;
    case STEP_RUNNING:
    case STEP_SOAKING:
        return PHASE_WORKING;
    case STEP_FAILED:
        return PHASE_FAILED;
    case STEP_UNDONE: /* A strategy undoes nothing by itself, so an operator has called it off. */
        return PHASE_ABORTED;
    case STEP_SKIPPED:
        return step_was_needless(step) ? PHASE_COMPLETE : PHASE_ABORTED;
    case STEP_COMPLETE:
        break;
    }
    return PHASE_COMPLETE;
}

static struct lane_summary summarize_lane(const struct lane *lane)
{
    struct lane_summary summary = {0};
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        int64_t started_wall_ms = step->stored.started_wall_ms;
        if (!summary.first_in_phase || phase_of(step) > summary.phase) {
            summary.phase = phase_of(step);
            summary.first_in_phase = step;
        }
        if (started_wall_ms &&
            (!summary.started_wall_ms || started_wall_ms < summary.started_wall_ms))
            summary.started_wall_ms = started_wall_ms;
        summary.finished_wall_ms = max_ms(summary.finished_wall_ms, step->stored.finished_wall_ms);
    }
    if (summary.phase == PHASE_WAITING && summary.started_wall_ms)
        summary.phase = PHASE_WORKING;
    return summary;
}

const struct rollout *dc_strategy_rollout(const struct core *core, const json_t *note)
{
    struct error forgotten;
    const char *id = json_get_text(note, "rollout");
    return id ? rollout_find(core, id, &forgotten) : NULL;
}

static bool has_aborted_step(const struct rollout *rollout)
{
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        if (summarize_lane(lane).phase == PHASE_ABORTED)
            return true;
    }
    return false;
}

const char *dc_strategy_state(const struct core *core, const json_t *note)
{
    const struct rollout *rollout = dc_strategy_rollout(core, note);
    if (!rollout)
        return json_object_get(note, "rollout") ? "unknown" : "initial";
    const size_t *counts = rollout->counts;
    bool waiting = counts[STEP_PENDING] + counts[STEP_DEFERRED] > 0;
    if (rollout->state == ROLLOUT_ABORTED && (waiting || counts[STEP_RUNNING] > 0))
        return "aborting";
    /* A rollout that stops on a failure is paused, so that `muster rollout retry` can still save
     * it. */
    bool stopped = rollout->state == ROLLOUT_PAUSED && json_get_flag(note, "stop_on_failure") &&
                   counts[STEP_FAILED] > 0 && counts[STEP_RUNNING] == 0;
    if (rollout->state <= ROLLOUT_PAUSED && !stopped)
        return "applying";
    if (counts[STEP_FAILED] > 0)
        return "failed";
    return has_aborted_step(rollout) ? "aborted" : "complete";
}

static json_t *details_of(const struct core *core, const struct lane_summary *summary)
{
    if (!summary->first_in_phase || summary->phase == PHASE_COMPLETE)
        return json_text("");
    json_t *step = step_json(core, summary->first_in_phase, false);
    const char *host = json_get_text(step, "host");
    json_t *details = json_sprintf("%s%s%s", host ? host : "", host ? ": " : "",
                                   json_get_text_or(step, "detail", ""));
    json_decref(step);
    return details;
}

static json_t *time_of(int64_t wall_ms)
{
    return dc_time(wall_ms ? time_text(wall_ms).text : NULL);
}

json_t *dc_step_view(const struct core *core, const json_t *note, const char *subcloud)
{
    struct error err;
    const struct dc_strategy_type *type = dc_strategy_type(json_get_text(note, "type"), &err);
    const struct rollout *rollout = dc_strategy_rollout(core, note);
    const struct lane *lane = rollout ? index_find(&rollout->lanes, subcloud) : NULL;
    if (!type || (!lane && json_object_get(note, "rollout")) ||
        !json_object_get(json_object_get(note, "subclouds"), subcloud))
        return NULL;

    struct lane_summary summary =
        lane ? summarize_lane(lane) : (struct lane_summary){.phase = PHASE_WAITING};
    const char *states[] = {[PHASE_COMPLETE] = "complete",
                            [PHASE_ABORTED] = "aborted",
                            [PHASE_WAITING] = "initial",
                            [PHASE_FAILED] = "failed",
                            [PHASE_WORKING] = type->working};
    enum dc_stage stage = summary.phase == PHASE_WAITING   ? DC_STAGE_CREATED
                          : summary.phase == PHASE_WORKING ? DC_STAGE_STARTED
                                                           : DC_STAGE_PROCESSED;
    json_t *view = json_pack("{ss si ss so so so}", "cloud", subcloud, "stage", (int)stage, "state",
                             states[summary.phase], "details", details_of(core, &summary),
                             "started-at", time_of(summary.started_wall_ms), "finished-at",
                             time_of(stage == DC_STAGE_PROCESSED ? summary.finished_wall_ms : 0));
    dc_put_times(view, note);
    return view;
}
