/* The fake network. Each machine has three paths to the controller. The link keeps order and turns
 * loss into delay, as TCP does; on the other two, datagrams are lost and overtake each other. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H
#include "base/list.h"
#include "base/rng.h"
#include "base/timers.h"
#include "core/core.h"
#include "world/subject.h"

struct machine;
struct polled_site;
struct world;

enum path { LINK, MGMT, CLUSTER };
#define PATH_COUNT 3
extern const char *const path_names[PATH_COUNT + 1];

/* {0} is a good path. */
struct weather {
    bool cut;
    int loss_percent;
    int64_t delay_ms; /* The most that is added. */
};

enum message_type {
    /* To the controller. */
    MESSAGE_HELLO,
    MESSAGE_PULSE, /* `number` counts them. */
    MESSAGE_DATAGRAM,
    MESSAGE_CLOCK,
    MESSAGE_RESULT, /* `number` is the request. */
    MESSAGE_NOTE,   /* `body` is as the agent wrote it. */
    MESSAGE_CHANGED,
    MESSAGE_FIX_RESULT,  /* `number` is the outcome and `body` the id. */
    MESSAGE_LEASE_STATE, /* `number` is the news and `body` the step's id. */
    MESSAGE_POLLED,      /* From the adapter for polled subclouds. */
    MESSAGE_COMMITTED,   /* From the store; `number` is the outcome. */
    MESSAGE_REVISION,
    /* Either way. */
    MESSAGE_CLOSED,
    /* To an agent. */
    MESSAGE_REFUSED,
    MESSAGE_CONFIGURE,
    MESSAGE_ECHO,
    MESSAGE_PROBE,
    MESSAGE_FORGET,
    MESSAGE_FIX,
    MESSAGE_ASK_FIX,
    MESSAGE_LEASE, /* `body` is the step's id. */
};

/* The truth about one run of a probe, for the rules alone. */
struct look {
    uint64_t request;
    int64_t ended_ms;
    int version; /* 0 if it failed. */
};

/* Whoever is handed a message frees it. */
struct message {
    enum message_type type;
    uint64_t connection; /* It also tells the machine: see network_machine(). */
    uint64_t number;
    enum subject subject;
    json_t *body;
    union {
        bool wants_echo;
        bool keep;
        struct {
            bool untouched, unsaved;
        } fix_result;
        int64_t wall_ms;
        enum path path;
        struct {
            int64_t timeout_ms, interval_ms;
            uint64_t known_hash;
        } probe;
        struct {
            int version; /* What the probe truly saw, for the rules alone; 0 with an error. */
            const char *error_class;
            bool stands, watched;
        } result;
        struct {
            int64_t sent_ms;
            struct look looks[SUBJECT_COUNT]; /* The last that had ended by then. */
        } note;
        struct {
            struct polled_site *site;
            enum action_type action; /* That it answers. */
            uint64_t run;            /* Of the controller that asked. */
        } polled;
    };
    struct list link;
    struct timer arrival;
};

struct pipe {
    struct list messages;
    struct timer timer;
};

/* A machine's own. */
enum firewall { FIREWALL_OPEN, FIREWALL_NO_DIALS, FIREWALL_SHUT };

struct wiring {
    enum firewall firewall;
    struct weather weather[PATH_COUNT];
    struct pipe up, down;
    uint64_t severed; /* A connection that a NAT on the way has forgotten. */
};

struct message *message_of_type(enum message_type type);
void message_free(struct message *message);
void messages_free(struct list *messages);

void network_init(struct wiring *wiring);
void network_fini(struct wiring *wiring);

uint64_t network_new_connection(struct machine *machine);
struct machine *network_machine(const struct world *world, uint64_t connection);

/* Send a copy of `message`, which takes over its body, over the connection that it names. */
void network_send_up(struct world *world, struct message message);
void network_send_down(struct world *world, struct message message);
void network_send_datagram(struct world *world, struct message message);

/* The same, straight to the controller. */
void network_send_later(struct world *world, struct message message, int64_t delay_ms);

/* Lose what is still on its way over the machine's link. */
void network_flush(struct machine *machine);

void network_set(struct world *world, struct machine *machine, enum path path,
                 struct weather weather);

void network_set_firewall(struct world *world, struct machine *machine, enum firewall firewall);
bool network_is_cut(const struct wiring *wiring, enum path path);

/* Leave the present connection half open: nothing more gets through, and neither end is told. */
void network_sever(struct world *world, struct machine *machine);
#endif
