/* The types of alarm, and an alarm that is active. health/alarm_round.h raises and clears them. */
#ifndef CORE_MODEL_ALARM_H
#define CORE_MODEL_ALARM_H
#include "base/json.h"

struct subcloud;

enum severity { SEVERITY_CRITICAL, SEVERITY_MAJOR, SEVERITY_MINOR, SEVERITY_WARNING };
#define SEVERITY_COUNT 4
extern const char *const severity_names[SEVERITY_COUNT + 1];

enum alarm_code {
    ALARM_SUBCLOUD_OFFLINE,
    ALARM_OUT_OF_SYNC,
    ALARM_CHECK_FAILING,
    ALARM_CONTROLLER_ISOLATED,
    ALARM_STORAGE_FAILING,
    ALARM_CONTROLLER_CLOCK,
    ALARM_HOST_LOCKED,
    ALARM_HOST_FAILED,
    ALARM_HEARTBEAT_MISSING,
    ALARM_HOST_DEGRADED_BY_CHECK,
    ALARM_MULTI_NODE_FAILURE,
    ALARM_DUPLICATE_IDENTITY,
    ALARM_CLOCK_SKEW,
    ALARM_ROLLOUT_FAILED,
    ALARM_DRIFT_RECURRING,
    ALARM_CERTIFICATE_EXPIRING,
    ALARM_CERTIFICATE_EXPIRED,
    ALARM_CODE_COUNT,
};

struct alarm_type {
    const char *id;     /* "280.001" */
    const char *name;   /* "subcloud-offline" */
    const char *repair; /* What the operator should do. */
};
extern const struct alarm_type alarm_types[ALARM_CODE_COUNT];

/* Find a type of alarm by id or by name. Returns NULL, with the nearest name in `err`, if there is
 * none. */
const struct alarm_type *alarm_type_find(const char *word, struct error *err);

/* An active alarm. It is listed in fleet.alarms, and in its subcloud's `alarms`. It is owned by the
 * index of its host, its finding, its subcloud or the controller. */
struct alarm {
    char *key; /* "ID:ENTITY" */
    const struct alarm_type *type;
    const char *entity;        /* Lies inside `key`. */
    struct subcloud *subcloud; /* NULL for the controller's own. */
    enum severity severity;
    char *reason;
    int64_t raised_wall_ms;
    bool suppressed; /* Then it is left out of the totals and not delivered. */
    bool wanted;     /* The round under way has found a cause for it. */
};

/* {id, name, entity, subcloud, severity, reason, repair, raised_at, suppressed} */
json_t *alarm_json(const struct alarm *alarm);
#endif
