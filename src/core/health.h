/* Whether hosts and subclouds are alive: a function of the pulses heard, never of events. */
#ifndef CORE_HEALTH_H
#define CORE_HEALTH_H
#include "base/json.h"
#include "base/list.h"

struct core;
struct host;
struct subcloud;

enum availability {
    AVAILABILITY_AVAILABLE,
    AVAILABILITY_DEGRADED,
    AVAILABILITY_FAILED,
    AVAILABILITY_OFFLINE,
};
#define AVAILABILITY_COUNT 4
extern const char *const availability_names[AVAILABILITY_COUNT + 1];

struct host_health {
    enum availability availability;
    int64_t heard_wall_ms; /* 0 if not since the controller started. */
};

struct subcloud_health {
    bool online;
};

/* Why the host is not available: a new array of sentences, empty if it is. */
json_t *health_reasons(const struct core *core, const struct host *host);
#endif
