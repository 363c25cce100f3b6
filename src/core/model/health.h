/* What is known of whether a host or a subcloud is alive. The room health/ works on it. Awake time
 * is that of awake_clock.h. */
#ifndef CORE_MODEL_HEALTH_H
#define CORE_MODEL_HEALTH_H
#include <uthash.h>

#include "base/index.h"
#include "base/json.h"
#include "base/timers.h"
#include "core/model/clock.h"
#include "core/record/backlog.h"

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

/* How well pulses are heard. */
enum hearing {
    HEARING_GOOD,
    HEARING_WEAK,    /* As silence: nearly missing. As trouble: most pulses are lost. */
    HEARING_MISSING, /* degrade_after periods without a pulse. */
    HEARING_LOST,    /* fail_after periods. */
};

/* The evidence from one host's pulses on one network. Times are in awake time. */
struct track {
    char *network;
    enum hearing silence;  /* Since the last pulse. */
    enum hearing trouble;  /* The worst since the last run of good pulses. */
    int64_t heard_ms;      /* May lie ahead, to excuse a wait that is not the host's fault. */
    int64_t heard_wall_ms; /* 0 if not since the controller started. */
    int64_t run_began_ms;  /* Since when no pulse has been missed. */
    uint64_t grace_number; /* Of the last grace in which it was heard. */
    uint16_t history;      /* A bit for each recent period, set if its pulse came. */
    uint8_t periods;       /* How many of those bits date from after the last outage. */
};

/* An agent's connection, for as long as it is its host's. */
struct link {
    uint64_t id;
    struct host *host;
    char *peer;
    char *version;            /* Or NULL. */
    bool read_only, can_undo; /* See struct hello. */
    int64_t opened_ms, opened_wall_ms;
    uint64_t settings_hash; /* Of the last ACTION_CONFIGURE. */
    uint64_t next_pulse;    /* A pulse with a lower counter is ignored. */
    int64_t busy_until_ms;  /* See struct link_traffic. */
    UT_hash_handle hh;
};

/* What is remembered of a host's connections from one to the next. {0} is no history. */
struct link_history {
    int64_t paid_off_us; /* When the work that its agent has caused is within its budget again. */

    uint64_t losses; /* Connections in a row that ended soon after each other. */
    int64_t lost_ms; /* When the last of them ended... */
    char *why;       /* ...and why. */
};

/* Who has been connecting with a host's key. */
struct identity {
    char *boot_id;
    char *instance, *peer;     /* The latest agent to be admitted. */
    char *displaced_instance;  /* The one before it. */
    char *duplicate;           /* While two agents share the key: a sentence that names both. */
    int64_t duplicate_ends_ms; /* In awake time. */
    int64_t skew_ms;           /* Its clock less ours; 0 unless large enough for an alarm. */
    bool knows_clock;          /* It has told the time in this run. */
    int64_t clock_offset_ms;   /* Its wall clock less our monotonic one. */
};

/* How many recovery commands may start in a minute, in the whole fleet, so that a false alarm
 * cannot reset many hosts in a rush. The others wait. */
#define RECOVERIES_PER_MINUTE_MAX 5

/* A recovery is stored as tried before its command starts, so that a crash cannot repeat it. */
enum recovery_intent { INTENT_NONE, INTENT_UNSAVED, INTENT_SAVED };

struct host_health {
    enum availability availability;
    bool reachable;        /* Connected and heard, so that it can be audited. */
    int64_t heard_wall_ms; /* 0 if not since the controller started. */
    struct track *tracks;  /* The link first, then the group's networks. None until it joins. */
    size_t track_count;
    int64_t period_ms; /* The period in which the tracks were last measured. */

    bool failed;                  /* It went silent on every network, and is not steadily back. */
    bool held;                    /* By multi-node failure avoidance. */
    int64_t hold_ends_ms;         /* In awake time; 0 unless it fell silent with others. */
    bool recovery_tried;          /* For this failure; or it has not been heard since a restore. */
    struct deadline recovery_ban; /* Until then its recovery command does not run. */
    enum recovery_intent recovery_intent;
    struct identity identity;
    struct link_history links;
    uint64_t told_link; /* What its steps were last marked for; see health/assess.c. */
    int told_flags;

    /* Its audits that are out of sync, of checks with `degrade` and of checks with `enforce`; see
     * audit/findings.h. */
    struct index degrading, enforced;

    unsigned tallies;          /* A bit for each `enum host_tally` that it is counted in. */
    uint64_t clock_generation; /* The wall clock's, when its dates were last judged. */
    uint64_t record_hash;      /* See host_record_hash(). */
    struct index alarms;
    struct timer timer;
    struct list evidence_link; /* In its subcloud's `unheard` or `unjudged`. */
    struct list dirty_alarms_link;
    struct unsaved unsaved;
};

/* What the joined hosts of a subcloud are counted by. */
enum host_tally {
    TALLY_JOINED,
    TALLY_ALIVE,            /* Heard in this run, and not lost since. */
    TALLY_STEADY,           /* Heard, and untroubled on some network. */
    TALLY_LINKED,           /* Untroubled on the link. */
    TALLY_STRAGGLING,       /* Expected back on some network after an outage. */
    TALLY_WEAK,             /* Silent, or nearly, on every network. */
    TALLY_MISSING,          /* Silent on every network. */
    TALLY_FRESH,            /* Missing, and neither failed nor held. */
    TALLY_WEAK_TOGETHER,    /* Weak, and counts for failure avoidance. */
    TALLY_MISSING_TOGETHER, /* Missing, and counts for it. */
    TALLY_COUNT,
};

/* What may be wrong with an audit. Each has its alarm. */
enum symptom { SYMPTOM_FAILING, SYMPTOM_DRIFT, SYMPTOM_EXPIRING, SYMPTOM_EXPIRED, SYMPTOM_COUNT };

/* What is wrong with one check in one subcloud; see audit/findings.h. In the subcloud's `findings`,
 * for as long as it has a symptom or an alarm. */
struct finding {
    char *name; /* The check's, which may be gone. */
    struct subcloud *subcloud;
    unsigned own_symptoms;             /* A bit for each that the subcloud's own audit has. */
    struct index hosts[SYMPTOM_COUNT]; /* Those whose audit has it. */
    struct index alarms;
    struct list dirty_alarms_link;
    struct unsaved unsaved;
};

struct subcloud_health {
    bool online;
    bool dark;                 /* All of it fell silent, and it is not steadily back. */
    bool returning;            /* Dark, but a host is back. The others have a while to follow. */
    bool quiet;                /* No host is heard right now. */
    bool watched;              /* Not unmanaged, and either polled or with a joined host. */
    bool covered;              /* By the controller-isolated alarm. */
    int64_t dark_began_ms;     /* In awake time; 0 if in an earlier run. */
    int64_t dark_ends_ms;      /* Awake time at which the wait for its hosts ends, or 0. */
    int64_t recent_ends_ms;    /* Awake time until which its silence is recent, or 0. */
    size_t most_steady;        /* The most hosts that were back at once since it went dark. */
    uint64_t clock_generation; /* The wall clock's, when its dates were last judged. */
    unsigned record_flags;     /* See subcloud_record_flags(). */
    bool record_holds_all;     /* Its stored record has its hosts too; see health_record.h. */

    uint32_t tallies[TALLY_COUNT];
    bool many_weak, many_missing; /* Those two tallies had reached `mnfa_threshold` when judged. */
    bool doubtful;                /* Its hosts' recovery commands must wait. */

    /* Some of its hosts. */
    struct index missing_together; /* As for the tally. */
    struct index held;
    struct index awaiting_recovery;

    /* What is left of its assessment; see assess.h. */
    bool all_dirty;                /* Every host is to be looked at. */
    struct list unheard, unjudged; /* Hosts. */

    struct index findings;
    struct index own_alarms; /* Those that belong to no host and no finding. */
    struct index alarms;     /* All of them. */
    struct timer timer;
    struct list dirty_evidence_link, dirty_alarms_link, recent_link;
    struct unsaved unsaved;
};

/* Whether a polled subcloud answers on its API; see health/poll.h. */
struct poll {
    struct subcloud *subcloud;
    bool online;
    bool down;         /* Known to be offline, as opposed to not yet heard. */
    uint64_t failures; /* In a row. */
    char *error;       /* Of the last failure. */
    json_t *details;   /* The facts of the last good answer, while it is online; or NULL. */
    int64_t answered_wall_ms;

    /* When a rejected password may be tried again. Stored, since restarts in a row must not add
     * up to a locked account. */
    struct deadline login_ban;
    int64_t denials;      /* Rejected logins since the last good answer. Stored too. */
    uint64_t request;     /* 0 if none is out. */
    bool excused;         /* It was asked once more, for a stall of ours. */
    uint64_t access_hash; /* Of the keys that say how to reach it; 0 if it is not polled. */
    struct timer timer;
};
#endif
