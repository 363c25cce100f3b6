/* Shared by session.c, which keeps a connection up, and the files that speak on it. */
#ifndef LINK_SESSION_STATE_H
#define LINK_SESSION_STATE_H
#include "base/rng.h"
#include "link/session.h"
#include "link/state/known_controllers.h"
#include "link/transport/channel.h"
#include "link/transport/keepalive.h"
#include "link/transport/tls.h"
#include "link/transport/udp_pulser.h"

enum session_state {
    SESSION_RESTING,  /* Until the timer, which is not set after a join is refused for good. */
    SESSION_DIALLING, /* In a round, with no socket. */
    SESSION_SECURING, /* These three must end before the timer fires. */
    SESSION_JOINING,
    SESSION_GREETING,
    SESSION_ONLINE, /* The timer drives the keepalive. */
};

struct session {
    struct session_config config;
    char instance[33];
    struct rng rng;

    enum session_state state;
    int64_t changed_ms; /* When it last went online or offline. */
    struct event *timer;
    struct known_controllers controllers;
    struct dial *dial;
    int64_t dialled_ms; /* When the latest round began. */
    struct udp_pulser *pulser;
    struct tls_trust trust;
    uint64_t failures;    /* Rounds since the last link that lasted. */
    int64_t patience_ms;  /* For an address to take us in. */
    char *last_complaint; /* So as not to repeat it. */
    char *state_problem;  /* See session_set_state_problem(). */
    bool redialled;       /* For a new certificate, and it has not been welcomed since. */
    bool clock_is_off, epoch_is_unsaved;

    /* The present connection. */
    struct channel *channel;
    bool hasty;     /* The timer is to see whether it is worth waiting for. */
    bool dismissed; /* The controller said goodbye. */
    struct keepalive keepalive;
    int64_t told_offset_ms; /* Of our wall clock from the monotonic one, when we last told it. */
    char *delayed_fix;      /* The id in the last "fix_delayed", or NULL. */
    int64_t fix_delay_ms;
    json_t *settings;           /* The whole of the last "configure". */
    json_t *probes;             /* Those not yet answered, by check. */
    json_t *certificate_checks; /* The names of those to tell of a renewal. */
};

/* session.c */
void session_report(struct session *session, bool warning, const char *format, ...)
    PRINTF_LIKE(3, 4);
void session_redial(struct session *session); /* To show a certificate that it was just given. */
void session_welcomed(struct session *session);
void session_set_pace(struct session *session, int64_t period_ms, int64_t timeout_ms);

/* session_renewal.c */
#define SESSION_CERTIFICATE_KIND "dc-cert" /* The one kind of probe that a session answers. */
json_t *session_trusted_roots(const struct session *session); /* A new list of fingerprints. */
int session_on_renew(void *context, json_t *message, struct error *err);
void session_probe_certificate(struct session *session, const struct session_probe *probe);

/* session_talk.c. If either of the last two fails, the connection is over. */
void session_send_pulse(struct session *session, struct pulse pulse);
int session_introduce(struct session *session, struct error *err);
int session_hear(struct session *session, const struct frame *frame, struct error *err);

/* session_fix.c. All but the last are message handlers. */
int session_on_fix(void *context, json_t *message, struct error *err);
int session_on_fix_delayed(void *context, json_t *message, struct error *err);
int session_on_ask_fix(void *context, json_t *message, struct error *err);
int session_on_fetch_refused(void *context, json_t *message, struct error *err);
int session_on_signed(void *context, json_t *message, struct error *err);
int session_on_chunk(struct session *session, const struct frame *frame, struct error *err);
#endif
