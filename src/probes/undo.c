/* An undo keeps these in the step's status:
 *   undo        "running", "failed" or "done"
 *   fix         the id of the fix that runs it, and `timeout_ms`, the time that it was given
 *   changing    that id again, while its commands may edit saved files (fs/file_undo.h)
 *   at          the action under way. With n entries, 0 to n-1 restore and n to 2n-1 restart
 *   spent       the actions before this one have been begun, in this try or an earlier one
 *   trouble     the first failure. With `lasting`, no further try can mend it
 *   boot_id     only the reboot is left, and it starts from this boot; `asked` once it is under way
 */
#include "probes/undo.h"

#include "probes/frame/execute.h"
#include "probes/frame/reboot.h"
#include "probes/fs/boot_id.h"
#include "probes/fs/file_undo.h"
#include "probes/table.h"
#include "sys/clock.h"

/* The most time that is held back from one action for those that follow it. */
#define HELD_BACK_MS_MAX (2 * MINUTE_MS)

struct undo {
    struct fix_context *context;
    struct saved_step *step;
    json_t *status;
    int64_t count; /* Of entries. */
    bool reboots;
    bool has_skipped_command; /* Later ones then wait too, or `spent` would pass over it. */
    struct error trouble;     /* The status has room only for the start of it. */
};

static bool is_in_state(const struct undo *undo, const char *state)
{
    return text_equal(json_get_text(undo->status, "undo"), state);
}

static bool has_trouble(const struct undo *undo)
{
    return json_get_text(undo->status, "trouble") != NULL;
}

static void note_trouble(struct undo *undo, const struct error *err, bool lasting)
{
    if (has_trouble(undo) && (!lasting || json_get_flag(undo->status, "lasting")))
        return;
    /* With ERROR_UNAVAILABLE the worker would kill the services that the undo has started. */
    error_set(&undo->trouble, "%s", err->text);
    saved_step_put_reason(undo->step, "trouble", err->text);
    json_put_flag(undo->status, "lasting", lasting);
}

static bool is_restart(const struct undo *undo, int64_t action)
{
    return action >= undo->count;
}

static json_t *entry_of(const struct undo *undo, int64_t action)
{
    int64_t index = is_restart(undo, action) ? action - undo->count : undo->count - 1 - action;
    return json_array_get(undo->step->entries, (size_t)index);
}

static const struct probe *kind_of(const json_t *entry)
{
    return probe_find(json_get_text_or(entry, "kind", ""));
}

/* Whether the action restarts a service, as opposed to putting something back. */
static bool is_mere_restart(const struct undo *undo, int64_t action)
{
    return is_restart(undo, action) && !kind_of(entry_of(undo, action))->undo_restart_is_vital;
}

/* NULL if the entry's kind has nothing to do at this stage. */
static undo_action *function_of(const struct undo *undo, int64_t action)
{
    const struct probe *kind = kind_of(entry_of(undo, action));
    return !kind ? NULL : is_restart(undo, action) ? kind->undo_restart : kind->undo_restore;
}

/* Check the entries that are still to be restored, from this action on. */
static int check_entries(const struct undo *undo, int64_t first, struct error *err)
{
    for (int64_t action = first; action < undo->count; action++) {
        json_t *entry = entry_of(undo, action);
        const struct probe *kind = kind_of(entry);
        if (!kind || (!kind->undo_check && !kind->undo_restore && !kind->undo_restart))
            return error_as(err, ERROR_CONFLICT,
                            "this agent (" MUSTER_VERSION ") cannot undo the kind \"%.64s\"",
                            json_get_text_or(entry, "kind", ""));
        if (kind->undo_check && kind->undo_check(undo->context, entry, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_last(const struct undo *undo, int64_t action)
{
    while (++action < 2 * undo->count) {
        if (function_of(undo, action))
            return false;
    }
    return !undo->reboots;
}

/* A command or a restart may hang on the very thing that a later action mends, such as the network.
 * So it must leave time for the rest. A package manager is better left to finish. */
static int call(struct undo *undo, int64_t action, struct error *err)
{
    json_t *entry = entry_of(undo, action);
    struct probe_context *host = &undo->context->host;
    int64_t deadline_ms = host->deadline_ms;
    if ((kind_of(entry)->undo_runs_once || is_mere_restart(undo, action)) && !is_last(undo, action))
        host->deadline_ms -= min_ms((deadline_ms - clock_mono_ms()) / 2, HELD_BACK_MS_MAX);
    int rc = function_of(undo, action)(undo->context, entry, err);
    host->deadline_ms = deadline_ms;
    return rc;
}

/* What may safely be repeated is done even if it cannot be recorded: the host may depend on it. */
static void perform_repeatable(struct undo *undo, int64_t action)
{
    struct error err;
    json_put_int(undo->status, "at", action);
    saved_step_write_status(undo->step, &err);
    if (call(undo, action, &err) == 0)
        return;
    /* The service may need the reboot as much as its old files, as when a driver was changed. */
    if (is_mere_restart(undo, action) && undo->reboots)
        fix_add_output(undo->context, err.text);
    else
        note_trouble(undo, &err, false);
}

static void perform_once(struct undo *undo, int64_t action, bool was_cut_short)
{
    struct error err;
    const char *check = json_get_text_or(entry_of(undo, action), "check", "a check");
    int64_t spent = json_get_int(undo->status, "spent", 0);
    if (action < spent) {
        error_set(&err, "the undo command of %s was cut short, and is not run twice", check);
        if (was_cut_short)
            note_trouble(undo, &err, true);
        return;
    }
    json_put_int(undo->status, "at", action);
    json_put_int(undo->status, "spent", action + 1);
    if (saved_step_write_status(undo->step, &err) < 0) {
        json_put_int(undo->status, "spent", spent);
        note_trouble(undo, &err, false);
        undo->has_skipped_command = true;
    } else if (call(undo, action, &err) < 0) {
        note_trouble(undo, &err, true);
    }
}

static void perform(struct undo *undo, int64_t action, bool was_cut_short)
{
    if (!function_of(undo, action))
        return;
    if (!kind_of(entry_of(undo, action))->undo_runs_once)
        perform_repeatable(undo, action);
    else if (!undo->has_skipped_command)
        perform_once(undo, action, was_cut_short);
}

/* A failure does not stop the rest, since any one thing may be the one that matters. */
static void perform_all(struct undo *undo, int64_t cut_short)
{
    for (int64_t action = max_ms(cut_short, 0); action < 2 * undo->count; action++) {
        if (clock_mono_ms() >= undo->context->host.deadline_ms) {
            struct error late;
            error_set(&late, "the undo did not end in time");
            note_trouble(undo, &late, false);
            return;
        }
        perform(undo, action, action == cut_short);
    }
}

static int reboot_once(struct undo *undo, struct error *err)
{
    const struct probe_context *host = &undo->context->host;
    struct phrase now;
    if (boot_id_read(&host->root, &now, err) < 0)
        return -1;
    if (!text_equal(json_get_text_or(undo->status, "boot_id", now.text), now.text))
        return 0;
    if (!json_get_flag(undo->status, "asked")) {
        /* Without this record, each boot would be followed by another. */
        json_put_text(undo->status, "boot_id", now.text);
        if (saved_step_write_status(undo->step, err) < 0 || reboot_request(undo->context, err) < 0)
            return -1;
        struct error ignored;
        json_put_flag(undo->status, "asked", true);
        saved_step_write_status(undo->step, &ignored);
    }
    return reboot_await(&host->root, now.text, host->deadline_ms, err);
}

static void begin_try(struct undo *undo)
{
    const struct probe_context *host = &undo->context->host;
    if (!is_in_state(undo, "running")) {
        json_object_del(undo->status, "at");
        json_object_del(undo->status, "asked");
        if (!json_get_flag(undo->status, "lasting"))
            json_object_del(undo->status, "trouble");
    }
    error_set(&undo->trouble, "%s", json_get_text_or(undo->status, "trouble", ""));
    json_put_text(undo->status, "undo", "running");
    json_put_text(undo->status, "fix", saved_step_id_is_valid(host->fix_id) ? host->fix_id : NULL);
    json_put_text(undo->status, FILE_UNDO_CHANGING, host->fix_id);
    json_put_int(undo->status, "timeout_ms", host->deadline_ms - clock_mono_ms());
}

static int end_try(struct undo *undo, struct error *err)
{
    struct error unrecorded;
    json_object_del(undo->status, FILE_UNDO_CHANGING);
    json_put_text(undo->status, "undo", has_trouble(undo) ? "failed" : "done");
    bool recorded = saved_step_write_status(undo->step, &unrecorded) == 0;
    if (has_trouble(undo)) {
        *err = undo->trouble;
        return -1;
    }
    if (recorded)
        saved_step_drop_copies(undo->step);
    return 0;
}

static int refuse(struct undo *undo, struct error *err)
{
    error_prefix(err, "nothing was undone");
    if (err->kind != ERROR_CONFLICT)
        err->kind = ERROR_UNAVAILABLE; /* A missing copy must not pass for a missing step. */
    return saving_fail_untouched(&undo->context->saving);
}

static int run(struct undo *undo, struct error *err)
{
    if (is_in_state(undo, "done"))
        return 0;
    const char *unsaved = json_get_text(undo->status, "unsaved");
    if (unsaved) {
        error_as(err, ERROR_CONFLICT, "the step was not saved: %s", unsaved);
        return refuse(undo, err);
    }

    int64_t cut_short = is_in_state(undo, "running") ? json_get_int(undo->status, "at", -1) : -1;
    bool only_reboots = json_get_text(undo->status, "boot_id") != NULL;
    struct error cause;
    bool refused = !only_reboots && check_entries(undo, cut_short + 1, &cause) < 0;
    if (refused && !json_get_text(undo->status, "undo")) {
        *err = cause;
        return refuse(undo, err);
    }

    begin_try(undo);
    if (refused)
        note_trouble(undo, &cause, false);
    else if (!only_reboots)
        perform_all(undo, cut_short);
    /* A host that is only partly back may not come up again, so it is not rebooted. */
    if (!has_trouble(undo) && undo->reboots && reboot_once(undo, &cause) < 0)
        note_trouble(undo, &cause, false);
    if (refused && cause.kind != ERROR_CONFLICT)
        undo->trouble.kind = ERROR_UNAVAILABLE; /* This try has started nothing. */
    if (has_trouble(undo) && !refused)
        file_undo_accept_all(&undo->context->host.root, undo->step);
    return end_try(undo, err);
}

static int undo_opened(struct fix_context *context, struct saved_step *step, struct error *err)
{
    struct undo undo = {.context = context,
                        .step = step,
                        .status = step->status,
                        .count = (int64_t)json_array_size(step->entries)};
    context->undoing = step;
    undo.reboots = reboot_was_part_of_step(context);
    int rc = run(&undo, err);
    context->undoing = NULL;
    return rc;
}

int undo_step(struct fix_context *context, const char *step_id, struct error *err)
{
    struct saved_step *step = saved_step_open(context->host.state, step_id, false, err);
    int rc = step ? undo_opened(context, step, err) : saving_fail_untouched(&context->saving);
    saved_step_close(step);
    return rc;
}

int undo_resume(struct fix_context *context, struct error *err)
{
    struct probe_context *host = &context->host;
    struct saved_step *step = saved_step_open_by_status(host->state, "fix", host->fix_id);
    if (!step)
        return 0;
    host->deadline_ms = clock_mono_ms() + json_get_int(step->status, "timeout_ms", 0);
    int rc = text_equal(json_get_text(step->status, "undo"), "failed")
                 ? error_set(err, "%s", json_get_text_or(step->status, "trouble", "it failed"))
                 : undo_opened(context, step, err);
    saved_step_close(step);
    return rc < 0 ? -1 : 1;
}
