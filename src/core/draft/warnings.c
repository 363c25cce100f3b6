#include "core/draft/warnings.h"

#include "core/draft/check_order.h"
#include "core/draft/turns.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"

static const char *watched_check(const struct core *core, const struct rollout *draft,
                                 const struct check *service)
{
    for (size_t i = 0; i < draft->task_count; i++) {
        if (check_watches(service, index_find(&core->fleet.checks, draft->tasks[i].check)))
            return draft->tasks[i].check;
    }
    return NULL;
}

/* A file that no service has read passes any soak, and breaks every host at its next restart. */
static void warn_of_unread_files(const struct core *core, const struct rollout *draft,
                                 json_t *warnings)
{
    INDEX_FOREACH(const struct check, check, &core->fleet.checks) {
        const char *file =
            rollout_fixes(draft, check->name) ? NULL : watched_check(core, draft, check);
        if (file)
            json_array_append_new(
                warnings, json_sprintf("%s watches %s but is not in this rollout, so the "
                                       "file goes everywhere without being tried; name both",
                                       check->name, file));
    }
}

static void warn_of_failures(const struct core *core, const struct rollout *draft, json_t *warnings)
{
    for (size_t i = core->rollouts.all.count; i-- > 0;) {
        const struct rollout *other = index_at(&core->rollouts.all, i);
        if (other->failures == 0 || !rollout_has_open_failures(other) ||
            !rollout_has_specs_of(draft, other))
            continue;
        json_array_append_new(
            warnings, json_sprintf("this same change has failed on %s in rollout %s",
                                   count_of(other->failures, "host").text, rollout_id(other)));
        return;
    }
}

static bool shares_a_check(const struct trial *a, const struct trial *b)
{
    for (size_t i = 0; i < json_array_size(a->fixed_checks); i++) {
        if (json_list_has(b->fixed_checks, json_string_value(json_array_get(a->fixed_checks, i))))
            return true;
    }
    return false;
}

/* How many of the hosts that the draft would undo has `other` changed again since. */
static size_t count_overlaid(const struct core *core, const struct rollout *draft,
                             const struct rollout *other)
{
    size_t count = 0;
    INDEX_FOREACH(const struct lane, lane, &draft->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            const struct step *source = step_undo_source(core, step),
                              *later = rollout_step_like(other, step);
            count += later && later->stored.started_wall_ms > source->stored.started_wall_ms &&
                     trial_left_change(&later->trial) &&
                     shares_a_check(&source->trial, &later->trial);
        }
    }
    return count;
}

static void warn_of_later_changes(const struct core *core, const struct rollout *draft,
                                  json_t *warnings)
{
    const struct index *all = &core->rollouts.all;
    for (size_t i = all->count; i-- > index_after(all, draft->stored.undoes);) {
        const struct rollout *other = index_at(all, i);
        size_t count = other->stored.undoes ? 0 : count_overlaid(core, draft, other);
        if (count == 0)
            continue;
        json_array_append_new(
            warnings, json_sprintf("rollout %s has fixed the same checks again on %s, which "
                                   "may refuse; undo that one first",
                                   rollout_id(other), count_of(count, "host").text));
        return;
    }
}

json_t *draft_warnings(const struct core *core, const struct rollout *draft)
{
    json_t *warnings = json_array();
    if (draft->stored.undoes) {
        warn_of_later_changes(core, draft, warnings);
    } else if (draft->stored.by_policy && draft->stored.mode == FIX_MODE_WHOLE) {
        warn_of_unread_files(core, draft, warnings);
        warn_of_failures(core, draft, warnings);
    }
    if (draft->stored.policy.first && !turns_have_first(core, draft))
        json_array_append_new(warnings,
                              json_sprintf("`first` (%s) selects no host that needs the fix",
                                           draft->stored.policy.first));
    return warnings;
}
