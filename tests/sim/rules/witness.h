/* What an observer of the controller's sockets knows of one host: what was asked, what was answered
 * and when each pulse came. The rules work out from this what the core ought to say. */
#ifndef SIM_WITNESS_H
#define SIM_WITNESS_H
#include "core/core.h"
#include "world/network.h"

/* One check on one host. */
struct pair {
    struct audit *audit; /* The core's; NULL if the check does not apply. */
    struct wish wish;    /* With the version that this host should have. */
    bool audited;        /* Its subcloud is not unmanaged. */

    struct {
        uint64_t request; /* 0 once it has ended. */
        int64_t at_ms, timeout_ms;
        int place;
        bool trusted; /* Nothing has changed since. */
    } asked;
    struct {
        int version; /* 0 if none in this run. */
        uint64_t request;
        int place;
        int64_t at_ms;
        bool trusted;
    } seen;
    struct {
        bool stands, watched; /* By the last result. */
        bool excepted;        /* By a note since then. */
        int64_t round_ms;     /* When the last round of its interval began, by its note. */
    } kept;
    int64_t ended_ms;
    uint64_t failures;
    bool owed;    /* The next probe is due at once... */
    bool retimed; /* ...or may keep to an earlier setting. */

    enum status conclusive;
    bool failing;
};

struct heard {
    int64_t at_ms, regular_since_ms;
    uint64_t counter;
};

struct witness {
    uint64_t connection; /* 0 if it has none. */
    uint64_t latest_connection;
    int64_t connected_ms;
    bool reachable;
    bool is_undoing; /* By its last word on a lease. */
    bool truthful;   /* In what it said of the time... */
    int64_t told_ms; /* ...then. */
    struct pair pairs[SUBJECT_COUNT];
    struct heard paths[PATH_COUNT];

    int64_t fault_ms; /* When something last happened to the machine or its paths. */
    bool sound;       /* It was long seen to be well, and nothing has happened to it since. */
    enum availability availability;
    bool failed;
    unsigned alarms;      /* A bit for each code that is active on it. */
    int64_t recovered_ms; /* When its recovery command last ran, in this run. */
};

/* Counts over the whole simulation, for the rules and the stories. */
struct tally {
    size_t raised[ALARM_CODE_COUNT], cleared[ALARM_CODE_COUNT];
    size_t probes[SUBJECT_COUNT]; /* That the controller has sent. */
    size_t looks[SUBJECT_COUNT];  /* That agents have run. */
    size_t results, notes;
    size_t failures; /* Of hosts. */
    size_t reboots, recoveries, log_lines;
    bool retried; /* The operator has retried a rollout. */
    bool resumed;
    bool regrouped; /* A group's limit or members have changed since a rollout started. */

    /* These are about the present run of the controller. */
    int64_t delivered; /* Alarms that a receiver would hold active. */
    uint64_t events_read;
    int64_t log_minute_ms;
    size_t log_minute_lines;
    int64_t recovered_ms[RECOVERIES_PER_MINUTE_MAX];
    int64_t grace_ms; /* When the controller was last seen in grace. */
};

/* The status that rule 0 gives the pair. */
enum status witness_status(const struct world *world, const struct machine *host,
                           const struct pair *pair);
bool witness_is_possible(const struct machine *host, const struct pair *pair);

/* When it was last heard on any path; 0 if not in this run. */
int64_t witness_heard_ms(const struct machine *host);

void witness_start(struct machine *host);

/* After each run of the core: before its actions are carried out, and after. */
void witness_run(struct world *world);
void witness_deadlines(struct world *world);

void witness_fault(struct world *world, struct machine *machine);

void witness_connect(struct world *world, struct machine *host, uint64_t connection);
void witness_disconnect(struct world *world, struct machine *host, uint64_t connection);
void witness_clock(struct world *world, struct machine *host, bool truthful);
void witness_pulse(struct world *world, struct machine *host, enum path path);

/* Rollouts ask for audits, and doubt old ones, whenever they like. */
void witness_follow_rollouts(struct world *world, struct machine *host);

void witness_request(struct machine *host, enum subject subject);
void witness_probe(struct world *world, struct machine *host, const struct message *probe);
/* These two come after the core has had the message. `stood`: before it did, the core took the
 * probe for a standing one. */
void witness_result(struct world *world, struct machine *host, const struct message *result,
                    bool stood);
void witness_note(struct world *world, struct machine *host, const struct message *message,
                  const struct probe_note *note);
#endif
