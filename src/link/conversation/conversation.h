/* What an agent says to the controller on a secured connection, and what it does with each message
 * that it gets. It opens no connection, sets no timer and writes no file: what a message means for
 * those is returned as an outcome, on which the session acts. */
#ifndef LINK_CONVERSATION_CONVERSATION_H
#define LINK_CONVERSATION_CONVERSATION_H
#include "link/conversation/probing.h"
#include "link/state/known_controllers.h"

/* The session's parts that messages change. They are borrowed for the conversation's lifetime. */
struct conversation_parts {
    const struct session_config *config;
    struct known_controllers *controllers;
    struct probing *probing;
};

/* What the controller sets with "configure". */
struct link_settings {
    int64_t period_ms, timeout_ms;
    json_t *networks;      /* For UDP pulses, or NULL. Borrowed until the next "configure". */
    int64_t download_rate; /* Bytes a second; 0 is no limit. */
};

enum conversation_outcome_type {
    OUTCOME_NONE,
    OUTCOME_JOINED,      /* The agent has an identity, which it must save before it dials again. */
    OUTCOME_CERTIFICATE, /* The agent has a new certificate, and must dial again to show it. */
    OUTCOME_WELCOME,     /* The controller has admitted the agent. */
    OUTCOME_SETTINGS,
    OUTCOME_ADDRESSES, /* The known controllers have been replaced. */
};

struct conversation_outcome {
    enum conversation_outcome_type type;
    unsigned changed_files;        /* A set of `enum state_file`, to be saved. */
    struct link_settings settings; /* With OUTCOME_SETTINGS. OUTCOME_WELCOME brings the defaults. */
    struct datagram_key pulse_key; /* With OUTCOME_WELCOME. */
};

/* One conversation serves each of a session's connections in turn. */
struct conversation *conversation_new(const struct conversation_parts *parts);
void conversation_free(struct conversation *conversation);

/* Send "join", or "hello" if the agent has joined. `channel` is borrowed until the close. */
int conversation_open(struct conversation *conversation, struct channel *channel,
                      struct error *err);

/* After OUTCOME_WELCOME: take the controller's requests from now on. */
void conversation_go_online(struct conversation *conversation);

/* Forget all that belonged to the connection. Harmless if the conversation is not open. */
void conversation_close(struct conversation *conversation);

/* Act on one frame of an open conversation, and fill in *outcome. After a failure the connection is
 * over. */
int conversation_hear(struct conversation *conversation, const struct frame *frame,
                      struct conversation_outcome *outcome, struct error *err);

/* It is now known whether the last renewal is on the disk. */
void conversation_end_renewal(struct conversation *conversation);

/* Whether the controller has said goodbye on this connection. */
bool conversation_was_dismissed(const struct conversation *conversation);

void conversation_send_pulse(struct conversation *conversation, struct pulse pulse);
#endif
