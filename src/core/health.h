/* Rule 3: whether hosts and subclouds are alive is a function of present evidence. Whatever happens
 * only marks a subcloud for another look; no event sets or clears a state, so none can be lost. */
#ifndef CORE_HEALTH_H
#define CORE_HEALTH_H
#include "base/index.h"
#include "base/timers.h"
#include "core/backlog.h"
#include "core/link_history.h"
#include "core/pulse.h"
#include "core/wall_clock.h"

struct audit;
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

/* Who has been connecting with a host's key. */
struct identity {
    char *boot_id;
    char *instance, *peer;    /* The latest agent to be admitted. */
    char *displaced_instance; /* The one before it. */
    char *contest;            /* Names both, while two share the key. */
    int64_t contest_ends_ms;  /* Attentive. */
    int64_t skew_ms;          /* 0 unless large enough for an alarm. */
    bool knows_clock;         /* It has told the time in this run. */
    int64_t clock_offset_ms;  /* Its wall clock less our monotonic one. */
};

/* A recovery is stored as tried before its command starts, so that a crash cannot repeat it. */
enum recovery_intent { INTENT_NONE, INTENT_UNSAVED, INTENT_SAVED };

struct host_health {
    enum availability availability;
    bool reachable;        /* Connected and heard, so that it can be audited. */
    int64_t heard_wall_ms; /* 0 if not since the controller started. */
    struct track *tracks;  /* The link first, then the group's networks. None until it joins. */
    size_t track_count;
    int64_t period_ms; /* That the tracks were last measured in. */

    bool failed;
    bool held;                    /* By multi-node failure avoidance. */
    int64_t hold_ends_ms;         /* Attentive. 0 unless it fell silent together with others. */
    bool recovery_tried;          /* For this failure; or it has not been heard since a restore. */
    struct deadline recovery_ban; /* Until then its recovery command does not run. */
    enum recovery_intent recovery_intent;
    struct identity identity;
    struct link_history links;
};

struct subcloud_health {
    bool online;
    bool dark;             /* All of it fell silent, and it is not steadily back. */
    bool returning;        /* Dark, but a host is back. The others have a while to follow. */
    bool quiet;            /* No host is heard right now. */
    bool watched;          /* Managed, with a joined host. */
    bool covered;          /* By the controller-isolated alarm. */
    int64_t dark_began_ms; /* Attentive; 0 if in an earlier run. */
    int64_t dark_ends_ms, recent_ends_ms; /* Attentive, or 0. */
    size_t most_steady;                   /* Hosts that have been back at once since it was dark. */
    uint64_t clock_generation;            /* That its dates were last judged in. */
    uint64_t fingerprint;                 /* Of all that alarms and the stored verdicts show. */

    struct index alarms;
    struct timer timer;
    struct list unchecked_link, unalarmed_link, recent_link;
    struct unsaved unsaved;
};

/* Subclouds that are waiting for each stage. Alarms wait until all evidence is in, so that a
 * failure of the whole fleet is seen as one. */
struct health_queues {
    struct list unchecked;
    struct list unalarmed;
};

/* What ails the host: a new array of sentences. One that is not available has at least one. */
json_t *health_reasons(const struct core *core, const struct host *host);

/* For the rest of the core. */

void health_init(struct core *core, struct subcloud *subcloud);
void health_fini(struct core *core, struct subcloud *subcloud);
void health_init_host(struct core *core, struct host *host);
void health_fini_host(struct core *core, struct host *host);

/* Follow the group's heartbeat settings, and tell the agent. */
void health_configure_host(struct core *core, struct host *host);

/* Look at the subcloud again, alarms included, on the next run. */
void health_touch(struct core *core, struct subcloud *subcloud);
void health_touch_all(struct core *core);

/* NULL if the host has no such network. */
struct track *health_track(const struct host *host, const char *network);

/* Whether grace excuses the track: it has not been heard since the start or the stall. */
bool health_is_awaited(const struct core *core, const struct track *track);

void health_hear(struct core *core, struct host *host, struct track *track);
void health_set_reachable(struct core *core, struct host *host, bool reachable);

/* Look at a bounded number of the subclouds that wait. */
void health_run(struct core *core);
bool health_is_settled(const struct core *core);

/* The state of its best and of its worst network. */
struct host_hearing {
    enum hearing silence, best_trouble, worst_trouble;
};
struct host_hearing health_hearing(const struct host *host);

/* Whether its subcloud is returning from an outage, and its link is not yet steadily back. */
bool health_is_straggling(const struct host *host);

/* Whether a check with `degrade: true` was last found out of sync. */
bool audit_degrades(const struct audit *audit);

#endif
