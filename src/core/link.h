/* Agents' connections, as the core sees them. The adapter numbers each connection from 1 and never
 * uses a number twice; whatever it reports about one that the core has dropped is ignored. */
#ifndef CORE_LINK_H
#define CORE_LINK_H
#include <uthash.h>

#include "core/spec.h"

/* How long a busy line may put off the deadline of a probe. */
#define LINK_DELAY_MAX_MS HOUR_MS

struct audit;
struct core;

/* An agent's first message. The first three come from its certificate, not from what it says. */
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

/* The core's, for as long as the connection is its host's. */
struct link {
    uint64_t id;
    struct host *host;
    char *peer;
    char *version; /* Or NULL. */
    bool read_only;
    int64_t opened_ms, opened_wall_ms;
    uint64_t settings_hash; /* Of the last ACTION_CONFIGURE. */
    uint64_t next_pulse;
    int64_t busy_until_ms; /* See struct link_traffic. */
    UT_hash_handle hh;
};

/* What came over a link since the last such report. */
struct link_traffic {
    size_t bytes, frames, values; /* The last are those of JSON that was parsed. */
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

/* The answer to ACTION_FIX or ACTION_ASK_FIX, once the fix is over. The core cleans the texts. */
struct fix_result {
    const char *id;
    enum fix_outcome outcome;
    const char *error;  /* Readers see it, so no argv or output. */
    const char *output; /* The end of what it printed, or NULL. */
};

/* The host for which the hello's key is registered; else ERROR_DENIED. */
struct host *link_find_host(const struct core *core, const struct hello *hello, struct error *err);

/* Admit an agent, in place of its host's earlier connection. An ACTION_CONFIGURE follows, before
 * any other action for this link. Fails with ERROR_DENIED if the key is not the registered one,
 * and with ERROR_CONFLICT if a clone holds the link. */
int link_open(struct core *core, uint64_t id, const struct hello *hello, struct instant now,
              struct error *err);

/* Another ACTION_CONFIGURE for each link that has UDP networks: our address on one has changed. */
void link_repeat_settings(struct core *core);

/* The connection has ended. Not needed after ACTION_CLOSE. */
void link_failed(struct core *core, uint64_t id, const char *why, struct instant now);

/* Any byte is a sign of life, and all are charged to the host's budget. Returns how long to leave
 * the link unread: 0 while it is within that. */
int64_t link_carried(struct core *core, uint64_t id, const struct link_traffic *traffic,
                     struct instant now);

/* This fix is still on its way, so put its deadline off. False if the core has given it up. */
bool link_delay_fix(struct core *core, uint64_t id, const char *fix_id, int64_t delay_ms,
                    struct instant now);

/* A pulse came over the link. `counter` rises by one with each that the agent sends. */
void link_pulse(struct core *core, uint64_t id, uint64_t counter, struct instant now);

/* A UDP pulse came, which the adapter found authentic and new. Those go on under the key of a
 * host's latest connection after it has closed, so they are reported by name. */
void link_network_pulse(struct core *core, const char *subcloud, const char *name,
                        const char *network, struct instant now);

/* The agent says what its clock reads. */
void link_clock(struct core *core, uint64_t id, int64_t wall_ms, struct instant now);

void link_probe_result(struct core *core, uint64_t id, const struct probe_result *result,
                       struct instant now);

void link_fix_result(struct core *core, uint64_t id, const struct fix_result *result,
                     struct instant now);

/* The agent saw something change that this check looks at. */
void link_noticed_change(struct core *core, uint64_t id, const char *check, struct instant now);

/* For the rest of the core. */

/* The way in for each report about a link. NULL if the core has dropped it. */
struct link *link_find(struct core *core, uint64_t id, struct instant now);

/* The agent has caused a probe of this audit, which its host's budget pays for. */
void link_charge_probe(struct core *core, const struct audit *audit);

/* Send the group's settings, if the agent does not have them. */
void link_configure(struct core *core, struct link *link);

/* Drop the link if it is half open. Else returns the attentive time at which it would be. */
int64_t link_watch(struct core *core, struct link *link);

/* `why` is for the agent; NULL if the connection is already gone. */
void link_drop(struct core *core, struct link *link, const char *why);

/* How long we can stand still before any agent may give up on its link, or on a dial. */
int64_t link_shortest_patience_ms(const struct core *core);

/* How long any agent may take to give up on a controller that has fallen silent. */
int64_t link_longest_timeout_ms(const struct core *core);
#endif
