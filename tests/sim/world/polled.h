/* Subclouds that have no agent, and the adapter that reaches them. Each has a release and an
 * intermediate CA, which its own API reports and fixes. A fix goes on whatever becomes of the
 * controller. */
#ifndef SIM_POLLED_H
#define SIM_POLLED_H
#include "core/core.h"
#include "world/fixer.h"

#define POLLED_RETRY_MAX_MS (3 * MINUTE_MS)

/* In world.polled. Named p001... */
struct polled_site {
    char *name;
    int version;
    int64_t intermediate_ends_wall_ms;
    bool down;          /* Then it answers nothing at all. */
    int64_t changed_ms; /* When it last went down or came up. */

    enum fix_manner manner;
    int64_t takes_ms; /* 0 for any time. */
    bool drops_fixes; /* The order of a new fix never reaches it. */
    bool called_off;
    json_t *outcomes; /* By id. */
    json_t *running;  /* The fix that it was sent, or NULL. */
    uint64_t asker;   /* The run of the controller that waits for it. */
    struct timer timer;
    size_t starts;

    /* What the controller has been told in its present run. */
    int64_t answered_ms;
    int seen_version;
    int64_t seen_ends_wall_ms;
};

struct polled_site *polled_build(struct world *world);
void polled_free(struct world *world);

void polled_set_down(struct world *world, struct polled_site *site, bool down);
void polled_age_intermediate(struct world *world, struct polled_site *site, int64_t left_ms);

/* An action that the controller would carry out itself, on a polled subcloud. */
void polled_carry_out(struct world *world, const struct action *action);

/* A MESSAGE_POLLED. */
void polled_take_answer(struct world *world, const struct message *message);
#endif
