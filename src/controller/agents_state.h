/* Shared by the files behind agents.h:
 *   agents_addresses.c  where agents can find the controllers
 *   agents_admission.c  which connections to accept, and how fast
 *   agents_peer.c       the life of one connection
 *   agents_intake.c     when admitted agents are read
 *   agents_traffic.c    what an agent's bytes say of it, and what they may cost
 *   agents_join.c       a token for a certificate
 *   agents_renewal.c    the certificates and roots that follow the first
 *   agents_talk.c       the hello and all that follows it
 *   agents_fix.c        fixes, their files and their certificates */
#ifndef CONTROLLER_AGENTS_STATE_H
#define CONTROLLER_AGENTS_STATE_H
#include "base/log.h"
#include "controller/agents.h"
#include "link/transport/channel.h"

/* A peer is a "stranger" in every state but PEER_ADMITTED, and then has a deadline. */
enum peer_state {
    PEER_SECURING,
    PEER_INTRODUCING, /* Its join or hello is awaited. */
    PEER_JOINING,     /* Its join is with the writer. */
    PEER_ADMITTED,    /* The core knows it as a link, and closes it if it falls silent. */
    PEER_PARTING,     /* It has been told all that it will be. */
};

/* An agent's certificate, and the roots that it trusts. */
struct papers {
    struct digest signer; /* The fingerprint of the certificate's root. */
    int64_t renew_wall_ms, until_wall_ms;
    uint64_t roots_hash;
};

struct peer_renewal {
    bool understood; /* By its release of the agent. */
    bool unsaved;    /* It has `held` only in memory. */
    bool awaited;    /* Its answer to `offered` is. */
    struct papers held, offered;
    int64_t not_before_ms; /* For the next step. */
};

struct renewals {
    struct event *sweep;
    int64_t sweep_ms; /* When that is set for. */
    struct rng rng;
    struct digest signer; /* These two are what papers should show. */
    uint64_t roots_hash;
    json_t *returned; /* The keys whose lapse has lately been recorded. */
    int64_t returned_until_ms;
};

/* The controllers' addresses, as agents are to have them. */
struct bulletin {
    struct event *timer;
    json_t *lists;
    uint64_t hash;
    bool spreading; /* Some agent may not have them yet. */
};

/* The latest fix that was sent over a connection. */
struct sent_fix {
    char *id; /* NULL if there is none, or it has been answered. */
    int64_t queued_ms, timeout_ms;
    bool may_delay;   /* It is still leaving, for an agent that can be told of a delay. */
    int64_t delay_ms; /* By how much the core has put off its deadline. */
};

struct peer {
    uint64_t id;
    struct agents *agents;
    enum peer_state state;
    char *address;
    struct channel *channel;
    struct event *deadline; /* Once it is admitted: the end of a rest from reading it. */
    struct list stranger_link;
    int64_t stranger_since_ms;
    size_t reads;               /* Of chunks for it, on the pool. */
    size_t values;              /* In the messages that the core has not yet charged it for. */
    const struct error *excess; /* Why the message in hand is only an outline; or NULL. */
    int64_t echoed_ms;
    /* The agent's monotonic clock in a recent result, or 0; and ours when that came. */
    int64_t their_mono_ms, result_mono_ms;
    struct sent_fix fix;
    size_t late_fixes; /* In a row, that came too late to be started. */
    struct peer_renewal renewal;
    bool takes_addresses;     /* Its release of the agent does. */
    uint64_t addresses_hash;  /* Of the bulletin that it has. */
    struct digest signed_fix; /* Of the id of the last fix that was given a certificate. */
    UT_hash_handle hh;
};

struct intake {
    int epoll_fd;
    struct event *readable, *rested;
    int64_t due_ms; /* The earliest for its next turn. */
};

struct agents {
    struct agents_config config;
    SSL_CTX *tls;
    struct peer *peers; /* By id. */
    uint64_t last_id;
    struct list strangers; /* Oldest first. */
    size_t stranger_count;
    size_t joins; /* With the writer. */

    struct intake intake;
    struct renewals renewals;
    struct bulletin bulletin;

    int listening_fd;
    struct event *incoming, *resume, *next_turn;
    int64_t spent_ms; /* On strangers, in this turn of the loop. */
    bool overworked;  /* The last turn used up its allowance. */

    /* One for each cause, so that a port scan does not hide a locked-out host. */
    struct {
        struct log_limit crowded, handshake, slow, join, hello, protocol, renewal;
    } logs;
};

void admission_start(struct agents *agents, int listening_fd);
void admission_stop(struct agents *agents);

/* Whether this turn of the loop has time left for strangers; and some of it has been used. */
bool admission_has_time(const struct agents *agents);
void admission_charge(struct agents *agents, int64_t spent_ms);

int intake_init(struct agents *agents, struct error *err);
void intake_fini(struct agents *agents);
void intake_add(struct peer *peer);
void intake_remove(struct peer *peer); /* Harmless if it was never added. */

/* Parse an admitted agent's message, if that is cheap enough, and give it to its handler. */
int traffic_dispatch(struct peer *peer, const struct message_handler *handlers,
                     const struct frame *frame, struct error *err);

/* An admitted agent has been read. Returns how long to leave it unread; usually 0. */
int64_t traffic_report(struct peer *peer);

void peer_open(struct agents *agents, int fd);
void peer_serve(void *context); /* The peer has input. This may free it. */
struct peer *peer_find(const struct agents *agents, uint64_t id); /* Or NULL. */
void peer_enter(struct peer *peer, enum peer_state state);

/* Say goodbye and part. The peer is freed later, from the loop. */
void peer_dismiss(struct peer *peer, const struct error *why);
void peer_refuse(struct peer *peer, struct log_limit *log, const char *what,
                 const struct error *why); /* The same, with a line in the log. */

/* Free a stranger that has had its time; or any peer, without telling the core. */
void peer_expel(struct peer *peer);
void peer_free(struct peer *peer);

/* The message handler for "join". */
int join_begin(void *context, json_t *message, struct error *err);

void bulletin_init(struct agents *agents);
void bulletin_fini(struct agents *agents);
void bulletin_greet(struct peer *peer, const json_t *hello); /* After the welcome. */

void renewals_init(struct agents *agents);
void renewals_fini(struct agents *agents);

/* The peer has been admitted with this hello, and a certificate from the root `signer`. */
void renewal_begin(struct peer *peer, const json_t *hello, const X509 *signer);

/* Its certificate has expired or, unless `is_signed`, is from no trusted root. If its key is
 * registered, give it another and dismiss it. */
int renewal_rescue(struct peer *peer, const struct hello *hello, bool is_signed, struct error *err);

/* The message handler for "renewed". */
int renewal_take_answer(void *context, json_t *message, struct error *err);

/* Fails if the peer broke the protocol. */
int talk_hear(struct peer *peer, const struct frame *frame, struct error *err);
void talk_act(struct peer *peer, const struct action *action);
int talk_check_protocol(const json_t *message, struct error *err);

void fix_send(struct peer *peer, const struct action *action);
void fix_note_clock(struct peer *peer, const json_t *result, int64_t now_ms); /* To date fixes. */
void fix_excuse_transit(struct peer *peer, struct instant now); /* The agent has been heard. */

/* The message handlers for "fix_result", "fetch" and "sign". */
int fix_take_result(void *context, json_t *message, struct error *err);
int fix_serve_fetch(void *context, json_t *message, struct error *err);
int fix_serve_sign(void *context, json_t *message, struct error *err);
#endif
