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
    const char *peer;     /* Its IP address as the controller sees it. */
    const char *version;  /* Of the agent's program. */
    const char *boot_id;  /* New with each boot of the machine. */
    const char *instance; /* New with each start of the agent. */
    int64_t wall_ms;      /* Its clock. */
    bool read_only;
};

/* What came over a link since the last such report. */
struct link_traffic {
    size_t bytes, frames, values; /* `values` counts the JSON values parsed. */
    int64_t busy_until_ms;        /* Until then, messages either way wait behind others. */
};

/* How a probe ended: with facts, with those that `known_hash` stood for, or with an error. */
struct probe_result {
    const char *check;
    uint64_t request;
    json_t *facts; /* Borrowed; the core keeps a reference. */
    bool unchanged;
    const char *error_class;
    const char *error; /* The core cleans and shortens both. */
};

enum fix_outcome {
    FIX_DONE,
    FIX_FAILED,      /* Also when it timed out or was refused. */
    FIX_INTERRUPTED, /* The agent died after it had noted the start. */
    FIX_NOT_STARTED, /* The agent has no note of it, or is busy. It never will start. */
    FIX_ABORTED,     /* Called off on a polled subcloud. `error` says how that was left. */
};

/* How a fix ended. The core cleans the texts. */
struct fix_result {
    const char *id;
    enum fix_outcome outcome;
    const char *error;  /* Readers see it, so no argv or output. */
    const char *output; /* The end of what it printed, or NULL. */
};

/* A probe that the controller runs itself may have to wait its turn. */
enum probe_stage { PROBE_QUEUED, PROBE_STARTED };
#endif
