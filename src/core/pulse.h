/* The evidence from one host's pulses on one network. Times are attentive (attention.h). */
#ifndef CORE_PULSE_H
#define CORE_PULSE_H
#include "core/spec.h"

enum hearing {
    HEARING_GOOD,
    HEARING_WEAK,    /* As silence: nearly missing. As trouble: most pulses are lost. */
    HEARING_MISSING, /* degrade_after periods without a pulse. */
    HEARING_LOST,    /* fail_after periods. */
};

struct track {
    char *network;
    enum hearing silence;  /* Since the last pulse. */
    enum hearing trouble;  /* The worst since the last run of good pulses. */
    int64_t heard_ms;      /* May lie ahead, to excuse a wait that is not the host's fault. */
    int64_t heard_wall_ms; /* 0 if not since the controller started. */
    int64_t run_began_ms;
    uint64_t grace_number; /* Of the last grace in which it was heard. */
    uint16_t history;      /* A bit for each recent period, set if its pulse came. */
    uint8_t periods;       /* How many of those bits date from after the last outage. */
};

/* Count silence from `from_ms` on, as after a change of period. What is known so far stays. */
void track_restart(struct track *track, int64_t from_ms);

void track_hear(struct track *track, const struct heartbeat_spec *spec, int64_t now_ms);

/* Take note of the silence so far. Returns when it will next grow worse, or NEVER. */
int64_t track_listen(struct track *track, const struct heartbeat_spec *spec, int64_t now_ms);

/* It had an outage, and at least two pulses in a row have come since. */
bool track_is_returning(const struct track *track);
#endif
