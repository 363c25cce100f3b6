/* Whether the controller's own wall clock can be believed. Its agents' clocks are the evidence.
 * They can only veto: while the clock is not trusted, whatever depends on the date waits, and no
 * agent's time is ever used in its place. */
#ifndef CORE_WALL_CLOCK_H
#define CORE_WALL_CLOCK_H
#include "base/json.h"
#include "base/timers.h"

#define SKEW_MAX_MS MINUTE_MS

struct core;
struct host;

enum clock_trust {
    CLOCK_TRUSTED,
    CLOCK_UNSURE,  /* It has jumped or been contradicted, and more agents have yet to be heard. */
    CLOCK_DOUBTED, /* Most agents agree on another time. This raises an alarm. */
};

/* An offset is a wall time less our monotonic one, and so stays true when our clock is set. */
struct wall_clock {
    enum clock_trust trust;
    bool confirmed;              /* Agents have agreed with it since it last jumped. */
    int64_t confirmed_offset_ms; /* What they last agreed with, or where the last run left off. */
    int64_t rival_offset_ms;     /* Unless it is trusted: the time that may be right instead. */
    uint64_t generation;         /* Rises whenever verdicts that depend on the date may change. */
    bool heard_any;
    int64_t stored_confirmed_ms, stored_rival_ms; /* Wall times from the run before, or 0. */

    /* These times are attentive. */
    int64_t waits_until_ms; /* For more agents to be heard. */
    int64_t outvoted_ms;    /* Since when most agents have contradicted it; 0 if they do not. */
    int64_t counted_ms;
    struct timer recount;
};

bool wall_clock_is_trusted(const struct core *core);

/* For a plan that signs or dates something. Fails with ERROR_UNAVAILABLE while it is doubted. */
int wall_clock_check(const struct core *core, const char *consequence, struct error *err);

/* How far the rival time is ahead of ours; 0 while ours is trusted. */
int64_t wall_clock_rival_skew_ms(const struct core *core);

/* The end of a wait that must outlast a restart, and that no step of the wall clock may move. */
struct deadline {
    int64_t mono_ms; /* 0 for none. */
    int64_t wall_ms; /* What is stored of it. */
    bool loaded;
};

struct deadline deadline_in(const struct core *core, int64_t wait_ms);

/* The wait starts anew, unless the wall clock is trusted to say how much of it has passed. */
struct deadline deadline_load(const struct core *core, int64_t wall_ms, int64_t longest_ms);

int64_t deadline_left_ms(const struct core *core, struct deadline deadline); /* Never below 0. */

/* For the rest of the core. */

/* Its keys in the controller's own record. Without them, a second start would take the wrong time
 * that the first one stored for a confirmation. */
void wall_clock_save(const struct core *core, json_t *record);
void wall_clock_load(struct core *core, json_t *record);

/* The run before was last alive at that time, by its own clock. */
void wall_clock_start(struct core *core, int64_t alive_wall_ms);
void wall_clock_stepped(struct core *core);

/* The host's agent says what its clock reads. */
void wall_clock_hear(struct core *core, struct host *host, int64_t wall_ms);

/* A host is being deleted, and with it what its agent has said. */
void wall_clock_forget_host(struct core *core);

/* How far the host's clock, which must be known, is ahead of ours. */
int64_t wall_clock_skew_ms(const struct core *core, const struct host *host);
#endif
