#include "api/resources/why_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/frame/view.h"

/* A sentence stays readable with this many names. It counts the rest. */
#define NAMES_LISTED_MAX 5

static const char *const status_words[STATUS_COUNT] = {
    [STATUS_IN_SYNC] = "in sync",
    [STATUS_UNKNOWN] = "unknown",
    [STATUS_OUT_OF_SYNC] = "out of sync",
};

/* Adds the full stop, unless quoted text has brought its own. */
PRINTF_LIKE(2, 3) static void say(json_t *sentences, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (!strchr(".?!", text.data[text.length - 1]))
        buf_add_char(&text, '.');
    json_array_append_new(sentences, json_text(text.data));
    buf_fini(&text);
}

static struct phrase span(const char *before, int64_t ms, const char *after, const char *instead)
{
    struct phrase phrase;
    if (ms < SECOND_MS)
        snprintf(phrase.text, sizeof(phrase.text), "%s", instead);
    else
        snprintf(phrase.text, sizeof(phrase.text), "%s%s%s", before,
                 duration_rough(ms - ms % SECOND_MS).text, after);
    return phrase;
}

static struct phrase ago(int64_t ms)
{
    return span("", ms, " ago", "just now");
}

/* Writes "a", "a and b", "a, b and c", or "a, b, c, d, e and 7 more". */
struct enumeration {
    const char *names[NAMES_LISTED_MAX];
    size_t count;
};

static void enumeration_add(struct enumeration *list, const char *name)
{
    if (list->count < NAMES_LISTED_MAX)
        list->names[list->count] = name;
    list->count++;
}

/* "2 of its 3 checks are unknown: a and b." */
static void say_which(json_t *sentences, const struct enumeration *list, size_t total,
                      const char *noun, const char *state)
{
    if (list->count == 0)
        return;
    struct buf names = {0};
    for (size_t i = 0; i < list->count && i < NAMES_LISTED_MAX; i++) {
        const char *joint = i + 1 == list->count ? " and " : ", ";
        buf_printf(&names, "%s%s", i ? joint : "", list->names[i]);
    }
    if (list->count > NAMES_LISTED_MAX)
        buf_printf(&names, " and %s more", count_text(list->count - NAMES_LISTED_MAX).text);

    if (total == 1)
        say(sentences, "Its only %s, %s, is %s", noun, names.data, state);
    else
        say(sentences, "%s of its %s %s %s: %s",
            list->count == total ? "Each" : count_text(list->count).text,
            count_of(total, noun).text, list->count == 1 || list->count == total ? "is" : "are",
            state, names.data);
    buf_fini(&names);
}

static void say_check_statuses(json_t *sentences, const struct enumeration checks[STATUS_COUNT],
                               size_t total)
{
    if (total == 0)
        say(sentences, "No check applies to it; declare some with \"muster apply\", or look at "
                       "their selectors");
    if (checks[STATUS_IN_SYNC].count == total)
        say_which(sentences, &checks[STATUS_IN_SYNC], total, "check", "in sync");
    say_which(sentences, &checks[STATUS_OUT_OF_SYNC], total, "check", "out of sync");
    say_which(sentences, &checks[STATUS_UNKNOWN], total, "check", "unknown");
}

static void say_state(json_t *sentences, const char *name, const char *availability,
                      enum status sync)
{
    if (sync == STATUS_UNKNOWN)
        say(sentences, "%s is %s, and whether it is in sync is unknown", name, availability);
    else
        say(sentences, "%s is %s and %s", name, availability, status_words[sync]);
}

static void say_management(json_t *sentences, const struct subcloud *subcloud)
{
    if (subcloud->spec.management == MANAGEMENT_UNMANAGED)
        say(sentences,
            "Nothing is audited while %s is unmanaged; to start again, run \"muster "
            "subcloud manage %s\"",
            subcloud->name, subcloud->name);
    else if (subcloud->spec.management == MANAGEMENT_OBSERVED)
        say(sentences, "%s is only observed: it is audited, but never fixed", subcloud->name);
}

static void say_how_to_join(json_t *sentences, const char *lack, const struct subcloud *subcloud)
{
    say(sentences,
        "%s; run \"muster join-token create --subcloud %s\" and start muster-agent "
        "with that token",
        lack, subcloud->name);
}

static void say_hosts(json_t *sentences, const struct subcloud *subcloud, int64_t wall_ms)
{
    struct enumeration hosts[AVAILABILITY_COUNT] = {0};
    const struct host *latest = NULL;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        enumeration_add(&hosts[host->health.availability], host->name);
        if (host->health.heard_wall_ms > (latest ? latest->health.heard_wall_ms : 0))
            latest = host;
    }
    if (!subcloud_has_joined_hosts(subcloud)) {
        say_how_to_join(sentences,
                        subcloud->hosts.count ? "No agent has joined it yet"
                                              : "It has no hosts yet, so there is nothing to audit",
                        subcloud);
    } else if (subcloud->health.online) {
        for (size_t i = AVAILABILITY_DEGRADED; i < AVAILABILITY_COUNT; i++)
            say_which(sentences, &hosts[i], subcloud->hosts.count, "host", availability_names[i]);
    } else if (latest) {
        say(sentences, "No agent there answers; the last one heard was %s, %s", latest->name,
            ago(wall_ms - latest->health.heard_wall_ms).text);
    } else {
        say(sentences, "No agent there has been heard since the controller started");
    }
}

/* What a polled subcloud last said of itself, or why it said nothing. */
static void say_poll(json_t *sentences, const struct poll *poll)
{
    const char *version = json_get_text(poll->details, "software_version");
    json_t *alarms = json_object_get(poll->details, "alarms");
    if (poll->error)
        say(sentences, "The last poll failed: %s", poll->error);
    if (version)
        say(sentences, "It runs release %s", version);
    if (json_get_text(poll->details, "software_version_error"))
        say(sentences, "Its release is unknown: %s",
            json_get_text(poll->details, "software_version_error"));
    if (alarms)
        say(sentences,
            "Its own alarms: %" PRId64 " critical, %" PRId64 " major, %" PRId64 " minor, %" PRId64
            " warning",
            json_get_int(alarms, "critical", 0), json_get_int(alarms, "major", 0),
            json_get_int(alarms, "minor", 0), json_get_int(alarms, "warnings", 0));
    if (json_get_text(poll->details, "alarms_error"))
        say(sentences, "Its own alarms are unknown: %s",
            json_get_text(poll->details, "alarms_error"));
}

json_t *why_text_of_subcloud(const struct subcloud *subcloud, int64_t wall_ms)
{
    json_t *sentences = json_array();
    say_state(sentences, subcloud->name, online_names[subcloud->health.online], subcloud->sync);
    say_management(sentences, subcloud);
    bool has_agents = subcloud->spec.access == ACCESS_AGENT;
    if (has_agents)
        say_hosts(sentences, subcloud, wall_ms);
    if (subcloud->poll)
        say_poll(sentences, subcloud->poll);

    struct enumeration checks[STATUS_COUNT] = {0};
    INDEX_FOREACH(const struct rollup, rollup, &subcloud->rollups)
        enumeration_add(&checks[rollup->status], rollup->name);
    if (!has_agents || subcloud->hosts.count > 0 || subcloud->rollups.count > 0)
        say_check_statuses(sentences, checks, subcloud->rollups.count);
    return sentences;
}

static void say_reasons(json_t *sentences, const struct core *core, const struct host *host)
{
    json_t *reasons = health_reasons(core, host);
    for (size_t i = 0; i < json_array_size(reasons); i++)
        say(sentences, "It is %s: %s", availability_names[host->health.availability],
            json_string_value(json_array_get(reasons, i)));
    json_decref(reasons);
}

json_t *why_text_of_host(const struct core *core, const struct host *host, int64_t wall_ms)
{
    json_t *sentences = json_array();
    struct buf name = {0};
    buf_printf(&name, "%s/%s", host->subcloud->name, host->name);
    say_state(sentences, name.data, availability_names[host->health.availability], host_sync(host));
    buf_fini(&name);

    say_management(sentences, host->subcloud);
    if (!host->spec.key)
        say_how_to_join(sentences, "Its agent has not joined yet", host->subcloud);
    else if (host->health.heard_wall_ms)
        say(sentences, "Its agent was last heard %s",
            ago(wall_ms - host->health.heard_wall_ms).text);
    else
        say(sentences, "Its agent has not been heard since the controller started");
    if (host->spec.key)
        say_reasons(sentences, core, host);
    if (host->spec.locked)
        say(sentences, "It is locked, so nothing on it is fixed");

    struct enumeration checks[STATUS_COUNT] = {0};
    INDEX_FOREACH(const struct audit, audit, &host->target.audits)
        enumeration_add(&checks[audit->status], audit->name);
    say_check_statuses(sentences, checks, host->target.audits.count);
    return sentences;
}

json_t *why_text_of_alarm(const struct alarm *alarm, int64_t wall_ms)
{
    json_t *sentences = json_array();
    say(sentences, "The %s alarm %s %s was raised %s%s: %s", severity_names[alarm->severity],
        alarm->type->id, alarm->type->name, ago(wall_ms - alarm->raised_wall_ms).text,
        alarm->suppressed ? " and is suppressed" : "", alarm->reason);
    /* A hint to run `muster why` is of no use in its own output. */
    if (!strstr(alarm->type->repair, "`muster why`"))
        say(sentences, "%s", alarm->type->repair);
    return sentences;
}

static void say_verdict(json_t *sentences, const struct explanation *explanation, int64_t wall_ms)
{
    const struct verdict *verdict = &explanation->last_known;
    if (verdict->status == STATUS_UNKNOWN)
        return;
    struct phrase age = ago(wall_ms - explanation->observed_wall_ms);
    if (explanation->cause != CAUSE_JUDGED)
        say(sentences, "When last seen, %s, it was %s: %s", age.text, status_words[verdict->status],
            verdict->reason);
    bool said = strstr(verdict->reason, verdict->seen) && strstr(verdict->reason, "expected");
    bool differ =
        verdict->expected[0] && verdict->seen[0] && !text_equal(verdict->expected, verdict->seen);
    if (verdict->status == STATUS_OUT_OF_SYNC && differ && !said)
        say(sentences, "Expected %s; saw %s", verdict->expected, verdict->seen);
    if (explanation->cause == CAUSE_JUDGED)
        say(sentences, "This was observed %s", age.text);
}

static void say_failures(json_t *sentences, const struct failure *failure, int64_t wall_ms)
{
    struct phrase since = ago(wall_ms - failure->since_wall_ms);
    if (failure->count == 1)
        say(sentences, "The last try failed %s: %s", since.text, failure->text);
    else if (failure->count > 1)
        say(sentences, "%s tries have failed, the first %s. The last error: %s",
            count_text(failure->count).text, since.text, failure->text);
}

static void say_next_try(json_t *sentences, const struct audit *audit,
                         const struct explanation *explanation, int64_t wall_ms)
{
    if (audit->pending.request)
        say(sentences, "An audit is under way");
    else if (explanation->next_try_wall_ms)
        say(sentences, "The next %s is %s", audit_trouble(audit)->failure.count ? "try" : "audit",
            span("in ", explanation->next_try_wall_ms - wall_ms, "", "due now").text);
    else if (explanation->cause == CAUSE_OFFLINE)
        say(sentences, "It will be audited as soon as it can be reached again");
}

/* The core's reason packs in the error and the last known status, which get sentences here. */
static const char *word_cause(const struct audit *audit, const struct explanation *explanation)
{
    switch (explanation->cause) {
    case CAUSE_UNMANAGED:
        return "the subcloud is unmanaged";
    case CAUSE_OFFLINE:
        return audit->subcloud->health.online ? "the host cannot be reached"
                                              : "the subcloud is offline";
    case CAUSE_PROBE_FAILED:
        return "its audit is failing";
    case CAUSE_RESTORED:
        return "it has not been audited since the controller started";
    case CAUSE_STALE:
        return "the last audit is too old to go by";
    default:
        return explanation->reason;
    }
}

json_t *why_text_of_audit(const struct audit *audit, const struct explanation *explanation,
                          const char *advice, int64_t wall_ms)
{
    json_t *sentences = json_array();
    say(sentences, "%s is %s %s%s: %s", audit->name, status_words[explanation->status],
        audit->host ? "on " : "as seen from the controller", audit->host ? audit->host->name : "",
        word_cause(audit, explanation));
    say_failures(sentences, &audit_trouble(audit)->failure, wall_ms);
    say_verdict(sentences, explanation, wall_ms);
    say_next_try(sentences, audit, explanation, wall_ms);
    if (advice)
        say(sentences, "%c%s", toupper((unsigned char)advice[0]), advice + 1);
    return sentences;
}
