/* Whether a subcloud is alive, and what it says of itself. */
#include "starlingx/probes/probes.h"
#include "sys/clock.h"

/* Only the service groups decide availability, so a detail may neither fail the poll nor delay it
 * long. A detail that takes longer is left out, and `muster why` says so. */
#define DETAIL_TIMEOUT_MS (5 * SECOND_MS)

static void ask_for_detail(struct stx_op *op, struct stx_request request, stx_step *next)
{
    int64_t left_ms = op->run->deadline_ms - clock_mono_ms();
    request.timeout_ms = max_ms(min_ms(DETAIL_TIMEOUT_MS, left_ms / 2), 1);
    stx_op_send(op, request, next);
}

static void note_missing(struct stx_op *op, const char *key, const char *why)
{
    json_t *raw = json_pack("{so}", key, json_text(why));
    json_put(op->notes, key, fact_text(raw, key));
    json_decref(raw);
}

static void lack_alarms(struct stx_op *op)
{
    note_missing(op, "alarms_error", op->failure.text);
    stx_op_conclude(op, json_incref(op->notes));
}

static void take_alarms(struct stx_op *op)
{
    json_int_t critical, major, minor, warnings;
    if (json_unpack(op->reply, "{sI sI sI sI}", "critical", &critical, "major", &major, "minor",
                    &minor, "warnings", &warnings) < 0) {
        note_missing(op, "alarms_error", "fm's summary lacks a count");
    } else {
        const char *status = critical > 0 ? "critical" : major > 0 || minor > 0 ? "degraded" : "OK";
        json_put(op->notes, "alarms",
                 json_pack("{sI sI sI sI ss}", "critical", critical, "major", major, "minor", minor,
                           "warnings", warnings, "status", status));
    }
    stx_op_conclude(op, json_incref(op->notes));
}

static void ask_alarms(struct stx_op *op)
{
    ask_for_detail(op,
                   (struct stx_request){
                       .service = SERVICE_FM, .path = "/v1/alarms/summary", .rescue = lack_alarms},
                   take_alarms);
}

static void lack_version(struct stx_op *op)
{
    note_missing(op, "software_version_error", op->failure.text);
    ask_alarms(op);
}

static void take_version(struct stx_op *op)
{
    json_t *version = fact_text(json_array_get(op->reply, 0), "software_version");
    if (version)
        json_put(op->notes, "software_version", version);
    else
        note_missing(op, "software_version_error", "sysinv names no software version");
    ask_alarms(op);
}

/* The version is asked for straight after the service groups, while the connection to sysinv is
 * open. */
static void ask_version(struct stx_op *op)
{
    ask_for_detail(op,
                   (struct stx_request){.service = SERVICE_SYSINV,
                                        .path = "/v1/isystems",
                                        .list = "isystems",
                                        .rescue = lack_version},
                   take_version);
}

/* The name of a service group that is active on no node, or NULL. */
static const char *inactive_group(json_t *rows)
{
    json_t *active = json_object(), *row;
    const char *inactive = NULL;
    size_t i;
    json_array_foreach(rows, i, row) {
        if (text_equal(json_get_text(row, "state"), "active"))
            json_object_set(active, json_get_text(row, "service_group_name"), row);
    }
    json_array_foreach(rows, i, row) {
        const char *name = json_get_text_or(row, "service_group_name", "without a name");
        if (!inactive && !json_object_get(active, name))
            inactive = name;
    }
    json_decref(active);
    return inactive;
}

static void take_groups(struct stx_op *op)
{
    const char *inactive = inactive_group(op->reply);
    if (json_array_size(op->reply) == 0)
        stx_op_fail(op, "sysinv lists no service group");
    else if (inactive)
        stx_op_fail(op, "the service group %.100s is active on no controller", inactive);
    else
        ask_version(op);
}

void probe_availability(struct stx_op *op)
{
    stx_op_list(op, SERVICE_SYSINV, "/v1/servicegroup", "sm_servicegroup", take_groups);
}
