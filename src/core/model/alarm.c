#include "core/model/alarm.h"

#include "core/model/fleet.h"

const char *const severity_names[] = {"critical", "major", "minor", "warning", NULL};

const struct alarm_type alarm_types[ALARM_CODE_COUNT] = {
    [ALARM_SUBCLOUD_OFFLINE] = {"280.001", "subcloud-offline",
                                "Check the site's power and uplink, and that its agents run."},
    [ALARM_OUT_OF_SYNC] = {"280.002", "out-of-sync",
                           "See `muster why`; then fix the hosts, or correct the check."},
    [ALARM_CHECK_FAILING] = {"280.101", "check-failing",
                             "See the error in `muster why` and remove its cause. The check is "
                             "retried until it works."},
    [ALARM_CONTROLLER_ISOLATED] = {"280.102", "controller-isolated",
                                   "Check the controller's own network, firewall and DNS first."},
    [ALARM_STORAGE_FAILING] = {"280.103", "storage-failing",
                               "Free space on the database's disk, or bring its server back. Until "
                               "then nothing can be changed."},
    [ALARM_CONTROLLER_CLOCK] = {"280.104", "controller-clock",
                                "Repair time synchronisation on the controller or, if its clock is "
                                "right, on the hosts."},
    [ALARM_HOST_LOCKED] = {"200.001", "host-locked",
                           "Run `muster host unlock` when the work on it is done."},
    [ALARM_HOST_FAILED] = {"200.004", "host-failed",
                           "Check the host's power, console and network, and that its agent runs."},
    [ALARM_HEARTBEAT_MISSING] = {"200.005", "heartbeat-missing",
                                 "Check that network between the host and the controller, and the "
                                 "host's load."},
    [ALARM_HOST_DEGRADED_BY_CHECK] = {"200.006", "host-degraded-by-check",
                                      "Bring the named check back in sync; see `muster why`."},
    [ALARM_MULTI_NODE_FAILURE] = {"200.101", "multi-node-failure",
                                  "Look for what these hosts share: a switch, a rack, a power "
                                  "feed."},
    [ALARM_DUPLICATE_IDENTITY] = {"200.102", "duplicate-identity",
                                  "Stop the agent on the clone, empty its state folder and join it "
                                  "under its own name."},
    [ALARM_CLOCK_SKEW] = {"200.103", "clock-skew",
                          "Repair time synchronisation on the host or, if its clock is right, on "
                          "the controller."},
    [ALARM_ROLLOUT_FAILED] = {"900.103", "rollout-failed",
                              "See `muster rollout show`; then retry or abort it."},
    [ALARM_DRIFT_RECURRING] = {"900.104", "drift-recurring",
                               "Find what keeps changing the host; then `muster rollout retry` "
                               "the rollout that is named."},
    [ALARM_CERTIFICATE_EXPIRING] = {"500.200", "certificate-expiring",
                                    "Renew the named certificate and reload its service."},
    [ALARM_CERTIFICATE_EXPIRED] = {"500.210", "certificate-expired",
                                   "Renew the named certificate now and reload its service."},
};

const struct alarm_type *alarm_type_find(const char *word, struct error *err)
{
    const char *names[ALARM_CODE_COUNT + 1] = {0};
    for (size_t i = 0; i < ALARM_CODE_COUNT; i++) {
        if (text_equal(word, alarm_types[i].id) || text_equal(word, alarm_types[i].name))
            return &alarm_types[i];
        names[i] = alarm_types[i].name;
    }
    error_unknown_word(err, "alarm", word, names);
    return NULL;
}

json_t *alarm_json(const struct alarm *alarm)
{
    return json_pack(
        "{ss ss ss ss? ss ss ss so sb}", "id", alarm->type->id, "name", alarm->type->name, "entity",
        alarm->entity, "subcloud", alarm->subcloud ? alarm->subcloud->name : NULL, "severity",
        severity_names[alarm->severity], "reason", alarm->reason, "repair", alarm->type->repair,
        "raised_at", json_time(alarm->raised_wall_ms), "suppressed", alarm->suppressed);
}
