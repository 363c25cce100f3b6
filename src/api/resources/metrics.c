/* /metrics, in Prometheus's text format. No series is per host or per subcloud. */
#include <inttypes.h>

#include "api/event_log/stream.h"
#include "api/frame/listener.h"
#include "api/frame/request.h"
#include "api/frame/view.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"

static void declare(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP muster_%s %s\n# TYPE muster_%s %s\n", name, help, name, type);
}

static void single(struct buf *out, const char *name, const char *type, const char *help,
                   uint64_t value)
{
    declare(out, name, type, help);
    buf_printf(out, "muster_%s %" PRIu64 "\n", name, value);
}

static void labelled(struct buf *out, const char *name, const char *label, const char *text,
                     uint64_t value)
{
    buf_printf(out, "muster_%s{%s=\"", name, label);
    for (; *text; text++)
        buf_printf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    buf_printf(out, "\"} %" PRIu64 "\n", value);
}

static void counts(struct buf *out, const char *name, const char *help, const char *label,
                   const char *const *words, const size_t *values, size_t count)
{
    declare(out, name, "gauge", help);
    for (size_t i = 0; i < count; i++)
        labelled(out, name, label, words[i], values[i]);
}

static double seconds(int64_t ms)
{
    return (double)ms / SECOND_MS;
}

static void distribution(struct buf *out, const char *name, const char *help,
                         const struct histogram *histogram)
{
    declare(out, name, "histogram", help);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        buf_printf(out, "muster_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                   seconds(histogram_bounds_ms[i]), histogram->within[i]);
    buf_printf(out, "muster_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, histogram->count);
    buf_printf(out, "muster_%s_sum %.3f\n", name, seconds(histogram->sum_ms));
    buf_printf(out, "muster_%s_count %" PRIu64 "\n", name, histogram->count);
}

static void write_fleet(struct buf *out, const struct fleet *fleet)
{
    const struct totals *totals = &fleet->totals;
    counts(out, "subclouds", "Subclouds by availability.", "availability", online_names,
           (size_t[]){fleet->subclouds.count - totals->online, totals->online}, 2);
    counts(out, "subclouds_sync", "Subclouds by the roll-up of their checks.", "status",
           status_names, totals->sync, STATUS_COUNT);
    counts(out, "hosts", "Hosts by availability.", "availability", availability_names,
           totals->hosts, AVAILABILITY_COUNT);
    counts(out, "alarms", "Active alarms that are not suppressed.", "severity", severity_names,
           totals->alarms, SEVERITY_COUNT);
    declare(out, "check_subclouds", "gauge", "Subclouds by the status of one check.");
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        for (size_t i = 0; i < STATUS_COUNT; i++)
            buf_printf(out, "muster_check_subclouds{check=\"%s\",status=\"%s\"} %zu\n", check->name,
                       status_names[i], check->subclouds[i]);
    }
}

static void write_rollouts(struct buf *out, const struct core *core)
{
    size_t by_state[ROLLOUT_STATE_COUNT], steps[STEP_STATE_COUNT] = {0};
    rollouts_count(core, by_state);
    INDEX_FOREACH(const struct rollout, rollout, core_live_rollouts(core)) {
        for (size_t i = 0; i < STEP_STATE_COUNT; i++)
            steps[i] += rollout->counts[i];
    }
    counts(out, "rollouts", "Rollouts that are kept, by state.", "state", rollout_state_names,
           by_state, ROLLOUT_STATE_COUNT);
    counts(out, "rollout_steps", "Steps of the rollouts that have not ended.", "state",
           step_state_names, steps, STEP_STATE_COUNT);
}

static void write_work(struct buf *out, const struct core *core,
                       const struct controller_stats *stats)
{
    single(out, "audits_pending", "gauge", "Audits that await an answer.",
           core_gauges(core).audits_pending);
    single(out, "audits_standing", "gauge", "Audits that agents run on their own clock.",
           core_gauges(core).audits_standing);
    declare(out, "audit_lag_seconds", "gauge", "How long after it was due the last audit began.");
    buf_printf(out, "muster_audit_lag_seconds %.3f\n", seconds(core_gauges(core).audit_lag_ms));
    distribution(out, "loop_lag_seconds", "How late the event loop serves a timer.",
                 &stats->loop_lag);
    declare(out, "loop_lag_max_seconds", "gauge", "The event loop's longest stall in this run.");
    buf_printf(out, "muster_loop_lag_max_seconds %.3f\n", seconds(stats->loop_lag.longest_ms));
    single(out, "writer_queue_length", "gauge", "Changes that wait to be committed.",
           core_gauges(core).changes_queued);
    single(out, "backlog_length", "gauge", "Facts, alarms and events that wait to be saved.",
           core_backlog_size(core));
    distribution(out, "store_commit_seconds", "How long a commit takes.", &stats->commit_latency);
    single(out, "store_failures_total", "counter", "Commits that failed.", stats->commit_failures);
    single(out, "store_failing", "gauge", "1 if the last commit failed.",
           core_gauges(core).store_failing);
}

static void write_connections(struct buf *out, const struct api *api)
{

    single(out, "agent_connections", "gauge", "Agents that are connected and admitted.",
           core_gauges(api->core).links);
    single(out, "api_connections", "gauge", "Connections to the API.",
           listeners_connection_count(api));
    single(out, "event_streams", "gauge", "Open event streams.",
           event_streams_count(api->resources->streams));
}

static void write_datagrams(struct buf *out, const struct controller_stats *stats)
{
    static const char *const results[DATAGRAM_RESULT_COUNT] = {"accepted", "malformed", "unknown",
                                                               "forged", "replayed"};
    declare(out, "udp_pulses_total", "counter", "Datagrams that came to the ports for pulses.");
    for (size_t i = 0; i < DATAGRAM_RESULT_COUNT; i++)
        labelled(out, "udp_pulses_total", "result", results[i], stats->datagrams[i]);
}

static void write_deliveries(struct buf *out, const struct controller_stats *stats)
{
    static const struct {
        const char *name, *type, *help;
    } families[] = {
        {"delivery_failing", "gauge", "1 if the last request to an Alertmanager failed."},
        {"delivery_queue_length", "gauge", "Raises and clears that wait for an Alertmanager."},
        {"delivery_alerts_total", "counter", "Alerts that an Alertmanager took, repeats included."},
        {"delivery_failures_total", "counter", "Requests to an Alertmanager that failed."},
        {"delivery_dropped_total", "counter", "Raises and clears that were given up."},
    };
    for (size_t i = 0; stats->receivers[0] && i < ARRAY_LEN(families); i++) {
        declare(out, families[i].name, families[i].type, families[i].help);
        for (size_t k = 0; stats->receivers[k]; k++) {
            const struct receiver_stats *each = stats->receivers[k];
            const uint64_t values[ARRAY_LEN(families)] = {
                each->failing, each->queued, each->delivered, each->failures, each->dropped};
            labelled(out, families[i].name, "receiver", each->name, values[i]);
        }
    }
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    const struct controller_stats *stats = request->api->resources->config.stats;
    declare(out, "build_info", "gauge", "The controller's version.");
    labelled(out, "build_info", "version", MUSTER_VERSION, 1);
    write_fleet(out, core_fleet(request->core));
    write_rollouts(out, request->core);
    write_work(out, request->core, stats);
    write_connections(out, request->api);
    write_datagrams(out, stats);
    write_deliveries(out, stats);
    return 0;
}

const struct route metric_routes[] = {
    {"GET", "/metrics", ROLE_READER, .is_urgent = true, .answer = show,
     .content_type = "text/plain; version=0.0.4; charset=utf-8"},
    {0},
};
