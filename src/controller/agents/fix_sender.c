#include "controller/agents/fix_sender.h"

#include <stdlib.h>
#include <string.h>

#include "core/link.h"
#include "link/wire/fix.h"
#include "sys/clock.h"

/* Subjects for connection_send_latest(), which no check can have as its name. An agent runs one fix
 * at a time, so a new one replaces the last. */
#define FIX_SUBJECT "the fix"
#define DELAY_SUBJECT "the fix's delay"

#define DELAY_STEP_MS SECOND_MS /* A shorter delay is not worth a message. */

/* When this many fixes in a row come too late to be started, the last counts as failed. A single
 * one may have met a passing outage. */
#define LATE_FIXES_MAX 2

#define DRIFT_ONE_IN 1000 /* How far two clocks may drift apart: twice what NTP corrects. */

/* The latest fix that was sent. */
struct sent_fix {
    char *id; /* NULL if there is none, or it has been answered. */
    int64_t queued_ms, timeout_ms;
    bool may_delay;   /* It is still leaving, for an agent that can be told of a delay. */
    int64_t delay_ms; /* By how much the core has put off its deadline. */
};

struct fix_sender {
    struct core *core;
    struct connection *connection;
    struct sent_fix fix;
    size_t late_fixes; /* How many in a row came too late to be started. */

    /* The agent's monotonic clock in a recent result or note, or 0; and ours when that came. */
    int64_t their_mono_ms, result_mono_ms;
};

/* The least that the agent's monotonic clock can read. */
static int64_t their_mono_ms(const struct fix_sender *sender, int64_t now_ms)
{
    int64_t since_ms = now_ms - sender->result_mono_ms;
    return sender->their_mono_ms + since_ms - since_ms / DRIFT_ONE_IN;
}

/* A result that was long on its way shows an old time, which would make the next fix look late. */
void fix_sender_note_clock(struct fix_sender *sender, const json_t *result, int64_t now_ms)
{
    int64_t mono_ms = json_get_int(result, "mono_ms", 0);
    if (mono_ms <= 0 || mono_ms > DURATION_MAX_MS ||
        (sender->their_mono_ms > 0 && mono_ms < their_mono_ms(sender, now_ms)))
        return;
    sender->their_mono_ms = mono_ms;
    sender->result_mono_ms = now_ms;
}

/* The agent is told only of a delay that the core has granted, so that its deadline stays first. */
void fix_sender_extend_deadline(struct fix_sender *sender, struct instant now)
{
    struct sent_fix *fix = &sender->fix;
    int64_t more_ms = now.mono_ms - fix->queued_ms - fix->delay_ms;
    if (!fix->may_delay || more_ms < DELAY_STEP_MS)
        return;
    if (!connection_is_sending(sender->connection, FIX_SUBJECT) ||
        !link_delay_fix(sender->core, connection_id(sender->connection), fix->id, more_ms, now)) {
        fix->may_delay = false;
        return;
    }
    fix->delay_ms += more_ms;
    json_t *delayed = message_new("fix_delayed");
    json_put_text(delayed, "id", fix->id);
    json_put_int(delayed, "delay_ms", fix->delay_ms);
    connection_send_latest(sender->connection, DELAY_SUBJECT, delayed);
}

void fix_sender_send(struct fix_sender *sender, const struct action *action)
{
    int64_t now_ms = clock_mono_ms();
    json_t *fix = message_new("fix");
    json_put_text(fix, "check", action->fix.check);
    json_put_text(fix, "kind", action->fix.kind);
    json_put(fix, "input", json_incref(action->fix.input));
    if (action->fix.step)
        json_put(fix, "step", json_incref(action->fix.step));
    json_put_text(fix, "id", action->fix.id);
    json_put_int(fix, "timeout_ms", action->fix.timeout_ms);
    if (sender->their_mono_ms > 0)
        json_put_int(fix, "sent_ms", their_mono_ms(sender, now_ms));
    free(sender->fix.id);
    sender->fix = (struct sent_fix){.id = xstrdup(action->fix.id),
                                    .queued_ms = now_ms,
                                    .timeout_ms = action->fix.timeout_ms,
                                    .may_delay = connection_is_paced(sender->connection)};
    if (connection_send_latest(sender->connection, FIX_SUBJECT, fix))
        return;

    const struct fix_result result = {
        .id = action->fix.id,
        .outcome = FIX_FAILED,
        .error = "the fix is larger than the link's limit for a frame",
        .untouched = true,
    };
    link_fix_result(sender->core, connection_id(sender->connection), &result, clock_now());
}

/* Such an agent says only "upgrade it", though the fix that it lacks is the way to do that. */
static void advise_on_old_agent(struct fix_result *result, struct error *advice)
{
    if (result->outcome != FIX_FAILED || !strstr(result->error, "cannot fix the kind \"package\""))
        return;
    error_set(advice,
              "%.200s. Until then, give the check a `fix` command that runs apt-get or dnf; "
              "that can upgrade muster-agent too",
              result->error);
    result->error = advice->text;
}

/* An agent does not start a fix that has lost half its time on the way, and the core then sends
 * another. Fails if that keeps happening: on a line too thin for the fix, it would never end. */
static int check_transit(struct fix_sender *sender, const struct fix_result *result,
                         struct error *err)
{
    const struct sent_fix fix = sender->fix;
    if (!text_equal(result->id, fix.id))
        return 0;
    free(fix.id);
    sender->fix = (struct sent_fix){0};

    int64_t transit_ms = clock_mono_ms() - fix.queued_ms;
    bool was_late = result->outcome == FIX_NOT_STARTED &&
                    transit_ms - fix.delay_ms - FIX_TRANSIT_FREE_MS > fix.timeout_ms / 2;
    sender->late_fixes = was_late ? sender->late_fixes + 1 : 0;
    if (sender->late_fixes < LATE_FIXES_MAX)
        return 0;
    sender->late_fixes = 0;
    return error_set(err,
                     "it was not started, as it keeps losing over half of its fix_timeout on the "
                     "way to the agent (the last try took %s); raise fix_timeout%s",
                     duration_rough(transit_ms).text,
                     connection_is_paced(sender->connection) ? "" : ", or upgrade the agent");
}

int fix_sender_take_result(struct fix_sender *sender, const json_t *message, struct error *err)
{
    static const char *const outcomes[] = {
        [FIX_DONE] = FIX_WORD_DONE,
        [FIX_FAILED] = FIX_WORD_FAILED,
        [FIX_INTERRUPTED] = FIX_WORD_INTERRUPTED,
        [FIX_NOT_STARTED] = FIX_WORD_NOT_STARTED,
        NULL,
    };
    int outcome = text_find(outcomes, json_get_text_or(message, "outcome", ""));
    struct fix_result result = {
        .id = json_get_text(message, "id"),
        .outcome = outcome < 0 ? FIX_FAILED : (enum fix_outcome)outcome,
        .error = json_get_text_or(message, "error", "the agent gave no reason"),
        .output = json_get_text(message, "output"),
        .untouched = json_get_flag(message, "untouched"),
        .unsaved = json_get_text(message, "unsaved"),
    };
    if (!result.id)
        return error_invalid(err, "bad frame: a fix's result needs an id");
    struct error late;
    if (check_transit(sender, &result, &late) < 0) {
        result.outcome = FIX_FAILED;
        result.error = late.text;
        result.untouched = true;
    }
    struct error advice;
    advise_on_old_agent(&result, &advice);
    link_fix_result(sender->core, connection_id(sender->connection), &result, clock_now());
    return 0;
}

struct fix_sender *fix_sender_new(struct core *core, struct connection *connection)
{
    struct fix_sender *sender = NEW(struct fix_sender);
    *sender = (struct fix_sender){.core = core, .connection = connection};
    return sender;
}

void fix_sender_free(struct fix_sender *sender)
{
    free(sender->fix.id);
    free(sender);
}
