/* The fake agent, after docs/internals/protocol.md. Its keepalive is the real one. */
#ifndef SIM_AGENT_H
#define SIM_AGENT_H
#include "link/transport/keepalive.h"
#include "world/prober.h"

enum agent_state { AGENT_OFF, AGENT_RESTING, AGENT_DIALLING, AGENT_CONNECTED };

struct agent {
    enum agent_state state;
    bool is_old;          /* It knows nothing of steps, leases, undos and reboots. */
    bool keeps_no_probes; /* It runs each only when asked, as an old one does too. */
    struct timer timer;   /* Ends the rest or the dial, or sends the next pulse. */
    uint64_t starts, dials, failures;
    int64_t changed_ms; /* When it started, or last lost a connection. */

    uint64_t connection; /* 0 if it has none. */
    int64_t heard_ms;
    int64_t told_ahead_ms; /* How wrong its clock was when it last said the time. */
    struct keepalive keepalive;
    struct prober prober;

    /* These go on under the key of the latest connection after it has closed. */
    struct {
        uint64_t connection, counter;
        bool paths[PATH_COUNT];
        int64_t period_ms;
        struct timer timer;
    } datagrams;
};

void agent_start(struct world *world, struct machine *machine);

/* A process that is killed closes its socket; a machine that loses power does not. */
void agent_stop(struct world *world, struct machine *machine, bool closes);

void agent_receive(struct world *world, struct machine *machine, struct message *message);

/* Send a message to the controller, if it is connected. */
void agent_tell(struct world *world, struct machine *machine, struct message message);

/* What its clock reads, to be told to the controller. */
int64_t agent_read_clock(const struct world *world, struct machine *machine);

#endif
