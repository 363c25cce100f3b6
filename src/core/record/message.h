/* What adapters tell the core of agents, probes and fixes. The core borrows each message for the
 * length of the call that takes it. */
#ifndef CORE_RECORD_MESSAGE_H
#define CORE_RECORD_MESSAGE_H
#include "base/json.h"

/* An agent's first message. The first three members come from its certificate, not from what it
 * says. */
struct hello {
    const char *subcloud;
    const char *host;
    const char *key;      /* SHA-256 of the public key, in hex. */
    const char *peer;     /* The agent's IP address as the controller sees it. */
    const char *version;  /* Of the agent's program. */
    const char *boot_id;  /* New with each boot of the machine. */
    const char *instance; /* New with each start of the agent. */
    int64_t wall_ms;      /* What the agent's clock reads. */
    bool read_only;       /* The agent refuses every fix. */
    bool can_undo;        /* It saves copies, honours leases, and can undo and reboot. */
};

/* What came over a link since the last such report. */
struct link_traffic {
    size_t bytes, frames, values; /* `values` counts the JSON values parsed. */
    int64_t busy_until_ms;        /* Until then, messages either way wait behind others. */
};

/* How a probe ended: with facts, with those that `known_hash` stood for, or with an error. */
struct probe_result {
    const char *check;
    uint64_t request;        /* That of the probe_order. */
    json_t *facts;           /* Borrowed; the core keeps a reference. */
    bool unchanged;          /* The facts are those that `known_hash` stood for. */
    const char *error_class; /* One word, such as "timeout"; see struct failure. */
    const char *error;       /* The core cleans and shortens this text. */
    bool stands;             /* The agent goes on running the probe; see audit/standing.h. */
    bool watched;            /* It would also notice any change of the facts at once. */
};

/* An agent has run its standing probes of one interval, and has sent all that they found new. */
struct probe_note {
    int64_t interval_ms;
    int64_t age_ms; /* Since the first of them began. */
    json_t *except; /* A list of the checks for which it does not speak, or NULL. */
};

enum fix_outcome {
    FIX_DONE,
    FIX_FAILED,      /* Also when it timed out or was refused. */
    FIX_INTERRUPTED, /* The agent died after it had noted the start. */
    FIX_NOT_STARTED, /* The agent has no note of the fix, or is busy. It will never start. */
    FIX_ABORTED,     /* Called off on a polled subcloud. `error` says how that was left. */
};

/* How a fix ended. The core cleans the texts. */
struct fix_result {
    const char *id;
    enum fix_outcome outcome;
    const char *error;   /* Users with the role `reader` see this, so it holds no argv or output. */
    const char *output;  /* The end of what the fix printed, or NULL. */
    bool untouched;      /* It failed before it had changed anything. */
    const char *unsaved; /* Why the agent could not save all that the fix replaced, or NULL. */
};

/* What an agent says of a step's lease. The last three are of an undo of the agent's own. */
enum lease_news {
    LEASE_RENEWED, /* A new connection has got through since the step's last fix. */
    LEASE_KEPT,
    LEASE_UNKNOWN, /* The agent holds no lease for that step. */
    LEASE_UNDOING,
    LEASE_UNDONE,
    LEASE_UNDO_FAILED,
};

struct lease_report {
    const char *step;
    enum lease_news news;
    const char *error; /* With LEASE_UNDO_FAILED. Readers see it. The core cleans it. */
};

/* A probe that the controller runs itself may have to wait its turn. */
enum probe_stage { PROBE_QUEUED, PROBE_STARTED };
#endif
